#include "output-counter.h"

#include <errno.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "basic/cleanup.h"

struct OutputCounter {
    /* Makes a read and its count atomic. It is robust, since either process may be killed. */
    pthread_mutex_t lock;
    uint64_t read_bytes;
};

int output_counter_map(int fd, OutputCounter **ret) {
    void *memory = mmap(NULL, sizeof(OutputCounter), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return -errno;
    *ret = memory;
    return 0;
}

int output_counter_new(OutputCounter **ret) {
    _cleanup_close_ int fd = memfd_create("output-counter", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, sizeof(OutputCounter)) < 0)
        return -errno;
    int r = output_counter_map(fd, ret);
    if (r < 0)
        return r;

    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
    pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
    pthread_mutex_init(&(*ret)->lock, &attributes);
    pthread_mutexattr_destroy(&attributes);
    return TAKE_FD(fd);
}

OutputCounter *output_counter_unmap(OutputCounter *counter) {
    if (counter)
        munmap(counter, sizeof(OutputCounter));
    return NULL;
}

static void lock_counter(OutputCounter *counter) {
    if (pthread_mutex_lock(&counter->lock) == EOWNERDEAD)
        pthread_mutex_consistent(&counter->lock);
}

ssize_t output_counter_read(OutputCounter *counter, int pipe_fd, void *data, size_t size) {
    lock_counter(counter);
    ssize_t n = read(pipe_fd, data, size);
    if (n > 0)
        counter->read_bytes += (uint64_t)n;
    pthread_mutex_unlock(&counter->lock);
    return n;
}

uint64_t output_counter_get_position(OutputCounter *counter, int pipe_fd) {
    int unread_bytes = 0;
    lock_counter(counter);
    ioctl(pipe_fd, FIONREAD, &unread_bytes);
    uint64_t position = counter->read_bytes + (uint64_t)unread_bytes;
    pthread_mutex_unlock(&counter->lock);
    return position;
}
