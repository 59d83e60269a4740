#include "read-counter.h"

#include <errno.h>
#include <limits.h>
#include <sys/socket.h>

/* The kernel decrements SO_PEEK_OFF by the size of each read, and sd-bus never uses MSG_PEEK. */
int read_counter_reset(int fd) {
    return setsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &(int){INT_MAX}, sizeof(int)) < 0 ? -errno : 0;
}

size_t read_counter_get(int fd) {
    int offset = INT_MAX;
    getsockopt(fd, SOL_SOCKET, SO_PEEK_OFF, &offset, &(socklen_t){sizeof(offset)});
    return offset < 0 ? 0 : (size_t)(INT_MAX - offset);
}
