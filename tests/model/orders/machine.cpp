/*
 * Runs C code on Relacy's simulation of the C11 memory model, where a load may return an old value unless the
 * memory orders forbid it.
 *
 * The code is compiled with -fsanitize=thread, only so that gcc announces each access to memory. This file
 * stands in for the sanitizer's library, and repeats the access on a Relacy variable for that address.
 *
 * usage: machine SCENARIO RUNS [FUNCTION load|store|change WORD relaxed|acquire|acq_rel]
 *
 * The last four name an atomic operation and the order to give it. The schedules are random, but the same
 * each time. It exits with 1 if one of them fails. Without arguments it lists the scenarios.
 */
#include <cerrno>
#include <cstdarg>
#include <cstring>
#include <linux/futex.h>

#include <relacy/atomic.hpp>
#include <relacy/base.hpp>
#include <relacy/context.hpp>
#include <relacy/context_base_impl.hpp>
#include <relacy/stdlib/condition_variable.hpp>
#include <relacy/stdlib/event.hpp>
#include <relacy/stdlib/mutex.hpp>
#include <relacy/test_suite.hpp>
#include <relacy/var.hpp>

extern "C" {
#include "machine.h"

extern char fiber_local[] __asm__("__start_fiber_local"), fiber_local_end[] __asm__("__stop_fiber_local");
}

namespace {

constexpr unsigned THREADS = 15;
constexpr uint64_t NSEC_PER_SEC = 1000000000;
constexpr uint64_t TICK_NSEC = 8000; /* so that a spin is two or three polls */

const Scenario *scenario;
char **weakened;
bool was_weakened;
alignas(4096) char heap[1 << 16];

/* Every thread can see a Relacy atomic's first value, which is 0. So it holds the difference from ours. */
struct Word {
    rl::generic_atomic<uint64_t, true> difference;
    uint64_t first;

    /* Relacy leaves unset who has seen the first value, which may then never be read once it is old. */
    Word() {
        auto *data = static_cast<rl::atomic_data_impl<THREADS + 1> *>(difference.impl_);
        for (rl::timestamp_t &seen : data->history_[data->current_index_].first_seen_order_)
            seen = (rl::timestamp_t)-1;
    }

    uint64_t latest() const {
        return difference.debug_value() ^ first;
    }
};

/* Written when it is allocated and freed, and read by every access, which must be ordered between the two. */
struct Block {
    rl::var<bool> is_live;
};

struct Thread {
    void *(*function)(void *);
    void *arg;
    rl::generic_atomic<bool, true> has_ended;
};

template <typename T> using ByAddress = typename rl::map<const volatile void *, T>::type;

struct Machine;
Machine *machine;

struct Machine : rl::test_suite<Machine, 1> {
    static const rl::thread_id_t dynamic_thread_count = THREADS;

    ByAddress<Word> words;
    ByAddress<rl::var_data *> cells;
    ByAddress<Block> blocks;
    ByAddress<rl::generic_mutex<Machine>> mutexes;
    rl::map<pthread_t, Thread>::type threads;
    rl::map<rl::thread_id_t, pthread_t>::type thread_ids;
    size_t heap_used = 0, n_live = 0;
    uint64_t now = 0;

    ~Machine() {
        for (auto [address, cell] : cells)
            rl::ctx().var_dtor(cell);
        for (auto &[address, mutex] : mutexes)
            mutex.deinit($);
    }

    void thread(unsigned) {
        machine = this;
        memset(fiber_local, 0, fiber_local_end - fiber_local);
        scenario->run();
        require(n_live == 0);
    }
};

/* Other threads may run while this exists. It keeps the present one's thread-local variables. */
class PreemptionPoint {
    char saved[64];

  public:
    PreemptionPoint() {
        require(fiber_local_end - fiber_local <= (ptrdiff_t)sizeof(saved));
        memcpy(saved, fiber_local, fiber_local_end - fiber_local);

        /* Relacy picks a thread afresh for each step, which would never leave one far behind. */
        for (unsigned n = machine_choose(32) == 0 ? machine_choose(128) : 0; n > 0; n--)
            rl::ctx().sched();
    }
    ~PreemptionPoint() {
        memcpy(fiber_local, saved, fiber_local_end - fiber_local);
    }
};

void check_lifetime(const volatile void *address) {
    if (address >= heap && address < heap + sizeof(heap))
        require(std::prev(machine->blocks.upper_bound(address))->second.is_live($));
}

void access(const void *address, size_t size, bool is_write) {
    if (address >= fiber_local && address < fiber_local_end)
        return;

    check_lifetime(address);
    for (size_t offset = 0; offset < size; offset += 8) {
        rl::var_data *&cell = machine->cells[(const char *)address + offset];
        rl::thread_info_base &thread = *rl::ctx().threadx_;

        cell = cell ?: rl::ctx().var_ctor();
        if (!(is_write ? cell->store(thread) : cell->load(thread)))
            rl::ctx().fail_test("", rl::test_result_data_race, $);
    }
}

/* Real memory has the latest value. If it differs, a new object has reused this stack address. */
template <typename T> Word &get_word(const volatile T *address) {
    check_lifetime(address);

    auto found = machine->words.find(address);
    if (found != machine->words.end() && found->second.latest() == *address)
        return found->second;

    machine->words.erase(address);
    Word &word = machine->words[address];
    word.first = *address;
    return word;
}

template <typename T> T load(const volatile T *address, int order) {
    PreemptionPoint preemption_point;
    Word &word = get_word(address);

    return word.difference.load(rl::memory_order(order), $) ^ word.first;
}

template <typename T> void store(volatile T *address, T value, int order) {
    PreemptionPoint preemption_point;
    Word &word = get_word(address);

    word.difference.store(value ^ word.first, rl::memory_order(order), $);
    *address = value;
}

template <typename T> bool compare_exchange(volatile T *address, T *expected, T value, int order) {
    PreemptionPoint preemption_point;
    Word &word = get_word(address);
    uint64_t seen = *expected ^ word.first;

    if (word.difference.compare_exchange_strong(seen, value ^ word.first, rl::memory_order(order), $)) {
        *address = value;
        return true;
    }
    *expected = seen ^ word.first;
    return false;
}

template <typename T, typename Function> T change(volatile T *address, int order, Function function) {
    PreemptionPoint preemption_point;
    Word &word = get_word(address);

    rl::ctx().sched();
    rl::preemption_disabler indivisibly(rl::ctx());
    T before = *address;
    *address = function(before);
    word.difference.exchange(*address ^ word.first, rl::memory_order(order), $);
    return before;
}

void *run_thread(void *number) {
    Thread &thread = machine->threads[(pthread_t)number];

    machine->thread_ids[rl::ctx().threadx_->index_] = (pthread_t)number;
    memset(fiber_local, 0, fiber_local_end - fiber_local);
    thread.function(thread.arg);
    thread.has_ended.store(true, rl::mo_release, $);
    thread.has_ended.wake(rl::ctx(), 1, $);
    return nullptr;
}

} // namespace

#define ACCESSES(size)                                                                                       \
    void __tsan_read##size(void *address) {                                                                  \
        access(address, size, false);                                                                        \
    }                                                                                                        \
    void __tsan_write##size(void *address) {                                                                 \
        access(address, size, true);                                                                         \
    }

#define CHANGE(bits, name, result)                                                                           \
    uint##bits##_t __tsan_atomic##bits##_##name(volatile uint##bits##_t *word, uint##bits##_t value,         \
                                                int order) {                                                 \
        return change(word, order, [=]([[maybe_unused]] auto before) { return result; });                    \
    }

#define ATOMICS(bits, T)                                                                                     \
    T __tsan_atomic##bits##_load(const volatile T *word, int order) {                                        \
        return load(word, order);                                                                            \
    }                                                                                                        \
    void __tsan_atomic##bits##_store(volatile T *word, T value, int order) {                                 \
        store(word, value, order);                                                                           \
    }                                                                                                        \
    bool __tsan_atomic##bits##_compare_exchange_strong(volatile T *word, T *expected, T value, int order,    \
                                                       int) {                                                \
        return compare_exchange(word, expected, value, order);                                               \
    }                                                                                                        \
    CHANGE(bits, exchange, value)                                                                            \
    CHANGE(bits, fetch_add, before + value)                                                                  \
    CHANGE(bits, fetch_and, (before & value))                                                                \
    CHANGE(bits, fetch_or, before | value)                                                                   \
    CHANGE(bits, fetch_xor, before ^ value)

extern "C" {

ACCESSES(1)
ACCESSES(4)
ACCESSES(8)
ACCESSES(16)
ATOMICS(32, uint32_t)
ATOMICS(64, uint64_t)

void __tsan_read_range(void *address, size_t size) {
    access(address, size, false);
}

void __tsan_write_range(void *address, size_t size) {
    access(address, size, true);
}

void __tsan_init() {
}

int machine_order(const char *function, const char *operation, const char *word, int order) {
    if (!weakened || strcmp(function, weakened[0]) != 0 || strcmp(operation, weakened[1]) != 0 ||
        !strstr(word, weakened[2]))
        return order;

    was_weakened = true;
    for (auto named : {rl::mo_acquire, rl::mo_acq_rel})
        if (strcmp(weakened[3], rl::format(named)) == 0)
            return named;
    return rl::mo_relaxed;
}

unsigned machine_choose(unsigned n) {
    return rl::rand(n);
}

void machine_require(bool holds, const char *condition) {
    if (!holds)
        rl::ctx().fail_test(condition, rl::test_result_user_assert_failed, $);
}

/* No block is used twice in a run. */
void *machine_aligned_alloc(size_t alignment, size_t size) {
    char *block = heap + (machine->heap_used + alignment - 1) / alignment * alignment;

    machine->heap_used = block + size - heap;
    require(machine->heap_used <= sizeof(heap));
    machine->blocks[block].is_live($) = true;
    machine->n_live++;
    return memset(block, 0, size);
}

void *machine_malloc(size_t size) {
    return machine_aligned_alloc(alignof(max_align_t), size);
}

void *machine_calloc(size_t n, size_t size) {
    return machine_malloc(n * size);
}

void machine_free(void *block) {
    check_lifetime(block);
    machine->blocks.at(block).is_live($) = false;
    machine->n_live--;
}

int machine_clock_gettime(clockid_t, timespec *ret_now) {
    machine->now += TICK_NSEC;
    *ret_now = {time_t(machine->now / NSEC_PER_SEC), long(machine->now % NSEC_PER_SEC)};
    return 0;
}

int machine_thread_create(pthread_t *ret_thread, const pthread_attr_t *, void *(*function)(void *),
                          void *arg) {
    pthread_t number = *ret_thread = machine->threads.size() + 1;

    require(number <= THREADS);
    machine->threads[number].function = function;
    machine->threads[number].arg = arg;
    rl::ctx().create_thread(run_thread, (void *)number);
    return 0;
}

int machine_thread_join(pthread_t number, void **) {
    PreemptionPoint preemption_point;
    auto &has_ended = machine->threads.at(number).has_ended;

    while (!has_ended.load(rl::mo_acquire, $))
        if (!has_ended.debug_value())
            has_ended.wait(rl::ctx(), false, false, $);
    return 0;
}

pthread_t machine_thread_self() {
    return machine->thread_ids[rl::ctx().threadx_->index_];
}

int machine_thread_name(pthread_t, const char *) {
    return 0;
}

int machine_lock(pthread_mutex_t *mutex) {
    PreemptionPoint preemption_point;
    auto [found, is_new] = machine->mutexes.try_emplace(mutex);

    check_lifetime(mutex);
    if (is_new)
        found->second.init(false, false, false, false, $);
    found->second.lock_exclusive($);
    return 0;
}

int machine_unlock(pthread_mutex_t *mutex) {
    PreemptionPoint preemption_point;

    machine->mutexes.at(mutex).unlock_exclusive($);
    return 0;
}

long machine_futex(long call, ...) {
    va_list arguments;
    va_start(arguments, call);
    auto address = va_arg(arguments, uint32_t *);
    auto operation = va_arg(arguments, int);
    auto value = va_arg(arguments, uint32_t);
    auto until = operation == FUTEX_WAKE_PRIVATE ? nullptr : va_arg(arguments, timespec *);
    va_end(arguments);

    PreemptionPoint preemption_point;
    rl::ctx().sched();
    if (operation == FUTEX_WAKE_PRIVATE) {
        auto found = machine->words.find(address);
        return found == machine->words.end() ? 0 : found->second.difference.wake(rl::ctx(), THREADS + 1, $);
    }

    int error = EAGAIN;
    if (*address == value &&
        get_word(address).difference.wait(rl::ctx(), until, true, $) == rl::unpark_reason_timeout) {
        machine->now = std::max(machine->now, until->tv_sec * NSEC_PER_SEC + until->tv_nsec);
        error = ETIMEDOUT;
    }
    errno = error;
    return -1;
}
}

int main(int argc, char **argv) {
    for (scenario = scenarios; scenario->name; scenario++)
        if (argc == 1)
            std::cout << scenario->name << "\n";
        else if (strcmp(scenario->name, argv[1]) == 0)
            break;
    if (!scenario->name || (argc != 3 && argc != 7))
        return argc == 1 ? 0 : 2;

    rl::test_params params;
    params.iteration_count = atoi(argv[2]);
    params.execution_depth_limit = 100000;
    weakened = argc == 7 ? argv + 3 : nullptr;
    if (rl::simulate<Machine>(params))
        return weakened && !was_weakened ? 2 : 0;
    return 1;
}
