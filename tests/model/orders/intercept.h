/* Included ahead of every C file. Threads, time and memory then come from machine.cpp, which also gets to see
 * each memory order, with its source location, and may weaken it. */
#pragma once

#include <stdatomic.h>

#define RING_SEGMENT_SLOTS 2

/* Relacy's threads are fibers of one real thread. */
#define _Thread_local __attribute__((section("fiber_local")))

#define aligned_alloc machine_aligned_alloc
#define calloc machine_calloc
#define clock_gettime machine_clock_gettime
#define free machine_free
#define malloc machine_malloc
#define pthread_create machine_thread_create
#define pthread_join machine_thread_join
#define pthread_mutex_lock machine_lock
#define pthread_mutex_trylock machine_lock
#define pthread_mutex_unlock machine_unlock
#define pthread_self machine_thread_self
#define pthread_setname_np machine_thread_name
#define syscall machine_futex

int machine_order(const char *function, const char *operation, const char *word, int order);

#define ORDER(operation, word, order) machine_order(__func__, operation, #word, order)
#define CHANGE(word) ORDER("change", word, memory_order_seq_cst)

#undef atomic_load_explicit
#undef atomic_store_explicit
#undef atomic_exchange_explicit
#undef atomic_compare_exchange_strong
#undef atomic_compare_exchange_weak
#undef atomic_fetch_add
#undef atomic_fetch_and
#undef atomic_fetch_or
#undef atomic_fetch_xor

#define atomic_load_explicit(word, order) __atomic_load_n(word, ORDER("load", word, order))
#define atomic_store_explicit(word, value, order) __atomic_store_n(word, value, ORDER("store", word, order))
#define atomic_exchange_explicit(word, value, order)                                                         \
    __atomic_exchange_n(word, value, ORDER("change", word, order))
#define atomic_compare_exchange_strong(word, expected, value)                                                \
    __atomic_compare_exchange_n(word, expected, value, 0, CHANGE(word), memory_order_relaxed)
#define atomic_compare_exchange_weak atomic_compare_exchange_strong
#define atomic_fetch_add(word, value) __atomic_fetch_add(word, value, CHANGE(word))
#define atomic_fetch_and(word, value) __atomic_fetch_and(word, value, CHANGE(word))
#define atomic_fetch_or(word, value) __atomic_fetch_or(word, value, CHANGE(word))
#define atomic_fetch_xor(word, value) __atomic_fetch_xor(word, value, CHANGE(word))
