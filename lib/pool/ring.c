#include "ring.h"

#include <errno.h>
#include <stdlib.h>

/* With one spare segment an empty ring can always be extended without allocating. */
#define KEPT_SPARES 1

typedef struct Cursor {
    RingSegment *segment;
    uint64_t position;
} Cursor;

void ring_init(Ring *ring) {
    *ring = (Ring){.tail = RING_CLOSED, .head = RING_CLOSED};
    TAILQ_INIT(&ring->used);
    TAILQ_INIT(&ring->spare);
}

static void keep_spare(Ring *ring, RingSegment *segment) {
    TAILQ_INSERT_HEAD(&ring->spare, segment, link);
    ring->n_spare++;
}

static RingSegment *take_spare(Ring *ring) {
    RingSegment *segment = TAILQ_FIRST(&ring->spare);

    TAILQ_REMOVE(&ring->spare, segment, link);
    ring->n_spare--;
    return segment;
}

static int allocate_spare(Ring *ring) {
    RingSegment *segment = calloc(1, sizeof(*segment));

    if (!segment)
        return -ENOMEM;
    keep_spare(ring, segment);
    return 0;
}

int ring_allocate(Ring *ring) {
    if (ring_extend(ring, true) < 0)
        return -ENOMEM;

    ring->head_segment = TAILQ_FIRST(&ring->used);
    ring->head_end = RING_SEGMENT_SLOTS;
    return allocate_spare(ring);
}

bool ring_has_surplus(const Ring *ring) {
    return ring->n_spare > KEPT_SPARES;
}

void ring_trim(Ring *ring) {
    while (ring_has_surplus(ring))
        free(take_spare(ring));
}

void ring_destroy(Ring *ring) {
    TAILQ_CONCAT(&ring->spare, &ring->used, link);
    while (!TAILQ_EMPTY(&ring->spare))
        free(take_spare(ring));
}

void ring_set_open(_Atomic uint64_t *end, bool open) {
    if (open != ring_is_open(end))
        atomic_fetch_xor(end, RING_CLOSED);
}

/* Moves head_segment on to where the head is, as far as there are segments. */
static void advance_head_segment(Ring *ring, uint64_t head) {
    while (head >= ring->head_end && ring->head_end < ring->tail_end) {
        RingSegment *segment = TAILQ_FIRST(&ring->used);

        TAILQ_REMOVE(&ring->used, segment, link);
        keep_spare(ring, segment);
        atomic_store_explicit(&ring->head_segment, TAILQ_FIRST(&ring->used), memory_order_release);
        ring->head_end += RING_SEGMENT_SLOTS;
    }
}

bool ring_advance_segment(Ring *ring) {
    uint64_t head = ring_get_position(&ring->head);

    advance_head_segment(ring, head);
    return head < ring->head_end;
}

int ring_extend(Ring *ring, bool may_allocate) {
    if (ring_get_position(&ring->tail) < ring->tail_end)
        return 0;

    if (ring->n_spare == 0)
        ring_advance_segment(ring);
    if (ring->n_spare == 0 && (!may_allocate || allocate_spare(ring) < 0))
        return -ENOMEM;

    RingSegment *segment = take_spare(ring);
    TAILQ_INSERT_TAIL(&ring->used, segment, link);
    atomic_store_explicit(&ring->tail_segment, segment, memory_order_release);
    ring->tail_end += RING_SEGMENT_SLOTS;
    return 0;
}

void ring_set_limit(Ring *ring, uint32_t capacity) {
    uint64_t limit =
        capacity == EXECUTOR_QUEUE_UNBOUNDED ? UINT64_MAX : ring_get_position(&ring->head) + capacity;

    if (limit > ring->tail_end)
        limit = ring->tail_end;
    if (limit != atomic_load_explicit(&ring->limit, memory_order_relaxed))
        atomic_store_explicit(&ring->limit, limit, memory_order_release);
}

void ring_push(Ring *ring, Job job) {
    uint64_t tail = atomic_fetch_add(&ring->tail, 1) & ~RING_CLOSED;

    ring_slot_write(ring_get_slot(ring->tail_segment, tail), tail, job);
}

/* A producer that has claimed the slot needs no lock to fill it, only a CPU. nanosleep() would be a
 * cancellation point under the lock. */
static Job read_claimed(Cursor cursor) {
    RingSlot *slot = ring_get_slot(cursor.segment, cursor.position);
    _Atomic uint32_t never_woken = 0;

    for (unsigned tries = 0; !ring_slot_holds(slot, cursor.position); tries++)
        if (tries < 10)
            busy_wait(100);
        else
            wait_on_futex(&never_woken, 0, clock_add_usec(clock_now_nsec(), 1));
    return ring_slot_read(slot);
}

/* False if the ring is empty. */
static bool find_head(Ring *ring, Cursor *ret_cursor) {
    uint64_t head = ring_get_position(&ring->head);

    advance_head_segment(ring, head);
    *ret_cursor = (Cursor){ring->head_segment, head};
    return head < ring_get_position(&ring->tail);
}

bool ring_peek(Ring *ring, Job *ret_job) {
    Cursor head;

    if (!find_head(ring, &head))
        return false;
    *ret_job = read_claimed(head);
    return true;
}

bool ring_pop(Ring *ring, Job *ret_job) {
    uint64_t closed = ring_is_open(&ring->head) ? 0 : RING_CLOSED;

    for (Cursor cursor; find_head(ring, &cursor);) {
        Job job = read_claimed(cursor);
        uint64_t head = cursor.position | closed;

        if (atomic_compare_exchange_strong(&ring->head, &head, head + 1)) {
            ring->n_withdrawn++;
            *ret_job = job;
            return true;
        }
    }
    return false;
}

static void step_forward(Cursor *cursor) {
    if (++cursor->position % RING_SEGMENT_SLOTS == 0)
        cursor->segment = TAILQ_NEXT(cursor->segment, link);
}

static void step_back(Cursor *cursor) {
    if (cursor->position-- % RING_SEGMENT_SLOTS == 0)
        cursor->segment = TAILQ_PREV(cursor->segment, RingSegments, link);
}

/* Removal shifts older jobs up and moves the head. So there are no holes to skip or to count, and a consumer
 * that read a slot before the head was closed fails to claim it afterwards. */
static void drop_from_head(Ring *ring, size_t n) {
    atomic_fetch_add(&ring->head, n);
    ring->n_withdrawn += n;
}

static void overwrite_slot(Cursor cursor, Job job) {
    ring_slot_write(ring_get_slot(cursor.segment, cursor.position), cursor.position, job);
}

bool ring_remove(Ring *ring, Job job) {
    uint64_t tail = ring_get_position(&ring->tail);
    Cursor head;

    find_head(ring, &head);
    for (Cursor hole = head; hole.position < tail; step_forward(&hole)) {
        Job found = read_claimed(hole);

        if (found.function != job.function || found.arg != job.arg)
            continue;

        for (Cursor older = hole; hole.position > head.position; hole = older) {
            step_back(&older);
            overwrite_slot(hole, read_claimed(older));
        }
        drop_from_head(ring, 1);
        return true;
    }
    return false;
}

size_t ring_remove_if(Ring *ring, bool (*drop)(Job job)) {
    uint64_t tail = ring_get_position(&ring->tail);
    size_t n_dropped = 0;
    Cursor from;

    if (!find_head(ring, &from) || from.position >= tail)
        return 0;

    uint64_t size = tail - from.position;
    while (from.position + 1 < tail)
        step_forward(&from);

    for (Cursor to = from; size > 0; size--, step_back(&from)) {
        Job job = read_claimed(from);

        if (drop(job)) {
            n_dropped++;
            continue;
        }
        if (n_dropped > 0)
            overwrite_slot(to, job);
        step_back(&to);
    }
    drop_from_head(ring, n_dropped);
    return n_dropped;
}
