#include "input-fd.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "cleanup.h"
#include "io.h"

int input_fd_open_data(const char *name, unsigned flags, const Buffer *data) {
    _cleanup_close_ int fd = memfd_create(name, MFD_CLOEXEC | flags);
    int r = fd < 0 ? -errno : write_all(fd, data->data, data->size);
    if (r < 0)
        return r;
    return lseek(fd, 0, SEEK_SET) < 0 ? -errno : TAKE_FD(fd);
}

int input_fd_open_unreadable(void) {
    int socket_fds[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket_fds) < 0)
        return -errno;
    _cleanup_close_ int fd = socket_fds[0];

    /* Closing the peer while it has unread data resets `fd`. */
    int r = write_all(fd, "", 1);
    close(socket_fds[1]);
    return r < 0 ? r : TAKE_FD(fd);
}

bool input_fd_was_read(int unreadable_fd) {
    int error = 0;
    socklen_t size = sizeof(error);
    return getsockopt(unreadable_fd, SOL_SOCKET, SO_ERROR, &error, &size) == 0 && error == 0;
}
