/*
 * A first-in, first-out queue of jobs for many producers and many consumers.
 *
 * Jobs have positions that count up forever, and live in a chain of segments that are reused. A producer
 * claims a position by moving the tail, fills the slot, and then stamps it with the position. A consumer
 * reads a stamped slot first and claims it afterwards by moving the head, so it never writes to a slot and
 * a stale read costs nothing but a retry. Neither side reads the other's counter: producers check `limit`,
 * consumers the stamps.
 *
 * Each counter has a bit that closes its end. A closed counter is above every limit and matches no stamp,
 * so the fast paths need no test for it, and closing is ordered against each claim because both change the
 * same word. The slow paths hold the pool's lock, and close an end if necessary: moving to the
 * next segment, removal, and all decisions about threads.
 *
 * Only the inline functions may be called without that lock.
 */
#pragma once

#include <stdalign.h>
#include <sys/queue.h>

#include "../executor.h"
#include "wait.h"

/* Two lines of 64 bytes, because CPUs fetch them in pairs. */
#define CACHE_LINE 128

#ifndef RING_SEGMENT_SLOTS /* tests/model has tiny ones */
#define RING_SEGMENT_SLOTS 1024
#endif
#define RING_CLOSED (UINT64_C(1) << 63)
#define RING_PREFETCH_SLOTS 32
#define RING_BACKOFF_NSEC 1000

typedef struct Job {
    ExecutorFunction function;
    void *arg;
} Job;

typedef struct RingSlot {
    _Atomic uint64_t stamp; /* position + 1 */
    _Atomic(ExecutorFunction) function;
    _Atomic(void *) arg;
} RingSlot;

typedef struct RingSegment {
    TAILQ_ENTRY(RingSegment) link;
    RingSlot slots[RING_SEGMENT_SLOTS];
} RingSegment;

typedef struct Ring {
    struct {
        alignas(CACHE_LINE) _Atomic uint64_t tail;
        _Atomic uint64_t limit; /* the end of tail_segment, or of the capacity */
        _Atomic(RingSegment *) tail_segment;
    };
    struct {
        alignas(CACHE_LINE) _Atomic uint64_t head;
        _Atomic uint64_t head_end; /* of head_segment */
        _Atomic(RingSegment *) head_segment;
    };
    struct {
        alignas(CACHE_LINE) uint64_t tail_end;
        uint64_t n_withdrawn; /* jobs removed under the lock */
        size_t n_spare;
        TAILQ_HEAD(RingSegments, RingSegment) used, spare;
    };
} Ring;

/* Both ends start closed. The ring has no capacity until ring_allocate(). */
void ring_init(Ring *ring);
int ring_allocate(Ring *ring);
void ring_destroy(Ring *ring);

void ring_set_open(_Atomic uint64_t *end, bool open);

/* For a head at the end of its segment. False if there is no next one yet. */
bool ring_advance_segment(Ring *ring);

/* Gives the tail a free slot: -ENOMEM if that needs a segment which it may not or cannot allocate. */
int ring_extend(Ring *ring, bool may_allocate);

/* Sets `limit` so that producers stop at `capacity` jobs or at the end of the segment. */
void ring_set_limit(Ring *ring, uint32_t capacity);

/* Needs a closed tail with a free slot. */
void ring_push(Ring *ring, Job job);
bool ring_pop(Ring *ring, Job *ret_job);

/* These need a closed head. */
bool ring_peek(Ring *ring, Job *ret_job);
bool ring_remove(Ring *ring, Job job);
size_t ring_remove_if(Ring *ring, bool (*drop)(Job job));

/* Frees the segments left over from a backlog. No consumer may be active: one might still read them. */
bool ring_has_surplus(const Ring *ring);
void ring_trim(Ring *ring);

static inline uint64_t ring_get_position(_Atomic uint64_t *end) {
    return atomic_load(end) & ~RING_CLOSED;
}

static inline bool ring_is_open(_Atomic uint64_t *end) {
    return !(atomic_load_explicit(end, memory_order_relaxed) & RING_CLOSED);
}

/* Counts jobs whose producers have not finished writing them. */
static inline uint64_t ring_get_size(Ring *ring) {
    uint64_t head = ring_get_position(&ring->head);

    return ring_get_position(&ring->tail) - head;
}

static inline RingSlot *ring_get_slot(RingSegment *segment, uint64_t position) {
    return &segment->slots[position % RING_SEGMENT_SLOTS];
}

static inline bool ring_slot_holds(RingSlot *slot, uint64_t position) {
    return atomic_load_explicit(&slot->stamp, memory_order_acquire) == position + 1;
}

static inline Job ring_slot_read(RingSlot *slot) {
    return (Job){atomic_load_explicit(&slot->function, memory_order_relaxed),
                 atomic_load_explicit(&slot->arg, memory_order_relaxed)};
}

static inline void ring_slot_write(RingSlot *slot, uint64_t position, Job job) {
    atomic_store_explicit(&slot->function, job.function, memory_order_relaxed);
    atomic_store_explicit(&slot->arg, job.arg, memory_order_relaxed);
    atomic_store_explicit(&slot->stamp, position + 1, memory_order_release);
}

/* A worker's cache holds these slots. Each claim waits for the stores before it, so without the prefetch a
 * producer would stall for every cache miss. */
static inline void ring_prefetch_for_writing(RingSlot *slot) {
#if defined(__x86_64__)
    __asm__("prefetchw %0" : : "m"(*slot)); /* which compilers do not emit for a generic CPU */
#else
    __builtin_prefetch(slot, 1);
#endif
}

/* Adds a job for each of the first few args, and returns how many: 0 at a closed tail or at the limit. */
static inline size_t ring_try_push(Ring *ring, ExecutorFunction function, void *const *args, size_t n) {
    for (;;) {
        uint64_t tail = atomic_load_explicit(&ring->tail, memory_order_acquire);
        uint64_t limit = atomic_load_explicit(&ring->limit, memory_order_acquire);
        RingSegment *segment = atomic_load_explicit(&ring->tail_segment, memory_order_acquire);

        if (tail >= limit)
            return 0;

        size_t count = n > 1 && n > limit - tail ? limit - tail : n;
        if (atomic_compare_exchange_strong(&ring->tail, &tail, tail + count)) {
            for (size_t i = 0; i < count; i++)
                ring_slot_write(ring_get_slot(segment, tail + i), tail + i, (Job){function, args[i]});
            if (tail + RING_PREFETCH_SLOTS < limit)
                ring_prefetch_for_writing(ring_get_slot(segment, tail + RING_PREFETCH_SLOTS));
            return count;
        }

        /* Back off: producers that alternate in bursts are many times faster than ones that share each
         * line. */
        busy_wait(RING_BACKOFF_NSEC);
    }
}

typedef enum RingResult {
    RING_TAKEN,
    RING_CONTENDED, /* another consumer claimed the job */
    RING_NOT_READY,
    RING_SEGMENT_END,
} RingResult;

static inline RingSlot *ring_get_head_slot(Ring *ring, uint64_t head) {
    return ring_get_slot(atomic_load_explicit(&ring->head_segment, memory_order_acquire), head);
}

static inline RingResult ring_try_pop(Ring *ring, Job *ret_job) {
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_acquire);
    RingSlot *slot = ring_get_head_slot(ring, head);

    if (!ring_slot_holds(slot, head))
        return head == atomic_load_explicit(&ring->head_end, memory_order_relaxed) ? RING_SEGMENT_END
                                                                                   : RING_NOT_READY;

    *ret_job = ring_slot_read(slot);
    return atomic_compare_exchange_strong(&ring->head, &head, head + 1) ? RING_TAKEN : RING_CONTENDED;
}

/* Whether a consumer has a job to take, or must take the lock. */
static inline bool ring_has_work(void *arg) {
    Ring *ring = arg;
    uint64_t head = atomic_load_explicit(&ring->head, memory_order_relaxed);

    if (head < atomic_load_explicit(&ring->head_end, memory_order_relaxed))
        return ring_slot_holds(ring_get_head_slot(ring, head), head);
    return head != ring_get_position(&ring->tail);
}
