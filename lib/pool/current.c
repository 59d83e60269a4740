/* The calling thread's Worker, and interruption. */
#include <errno.h>
#include <limits.h>
#include <sys/eventfd.h>

#include "pool.h"

static _Thread_local Worker *current;

Worker *pool_get_current_worker(void) {
    return current;
}

void pool_set_current_worker(Worker *worker) {
    current = worker;
}

bool pool_is_own_thread(const Executor *pool) {
    return current && current->pool == pool;
}

void *executor_worker_data(void) {
    return current ? current->data : NULL;
}

unsigned executor_worker_slot(void) {
    return current ? current->slot : UINT_MAX;
}

void pool_interrupt(Worker *worker, uint32_t reason) {
    int cancel_state;

    /* Writing is a cancellation point, and the caller may hold the pool's lock. */
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
    pthread_mutex_lock(&worker->interrupt_lock);
    if (atomic_fetch_or(&worker->interrupts, reason) == 0 && worker->interrupt_fd >= 0)
        eventfd_write(worker->interrupt_fd, 1);
    if (worker->awaited_futex) {
        atomic_fetch_add(worker->awaited_futex, FUTEX_VALUE_MASK + 1);
        wake_futex(worker->awaited_futex);
    }
    pthread_mutex_unlock(&worker->interrupt_lock);
    pthread_setcancelstate(cancel_state, &cancel_state);
    wake_futex(&worker->interrupts);
}

void pool_clear_task_interrupt(Worker *worker) {
    eventfd_t count;

    pthread_mutex_lock(&worker->interrupt_lock);
    if (atomic_fetch_and(&worker->interrupts, ~INTERRUPT_TASK) == INTERRUPT_TASK && worker->interrupt_fd >= 0)
        eventfd_read(worker->interrupt_fd, &count);
    pthread_mutex_unlock(&worker->interrupt_lock);
}

void pool_set_awaited_futex(_Atomic uint32_t *futex) {
    if (!current)
        return;

    pthread_mutex_lock(&current->interrupt_lock);
    current->awaited_futex = futex;
    pthread_mutex_unlock(&current->interrupt_lock);
}

bool executor_interrupted(void) {
    return current && atomic_load(&current->interrupts) != 0;
}

int executor_interrupt_fd(void) {
    if (!current)
        return -ESRCH;

    pthread_mutex_lock(&current->interrupt_lock);
    if (current->interrupt_fd < 0)
        current->interrupt_fd = eventfd(executor_interrupted(), EFD_CLOEXEC | EFD_NONBLOCK);
    int r = current->interrupt_fd >= 0 ? current->interrupt_fd : -errno;
    pthread_mutex_unlock(&current->interrupt_lock);
    return r;
}

int executor_sleep(uint64_t usec) {
    uint64_t deadline = clock_add_usec(clock_now_nsec(), usec);
    _Atomic uint32_t uninterrupted = 0;

    while (!executor_interrupted())
        if (!wait_on_futex(current ? &current->interrupts : &uninterrupted, 0, deadline))
            return 0;
    return -EINTR;
}
