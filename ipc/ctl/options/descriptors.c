#include "descriptors.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "contract/task-state.h"
#include "format/allocation.h"
#include "format/messages.h"

#define NULL_DEVICE makedev(1, 3)

void descriptors_fill_closed_streams(void) {
    struct pollfd streams[] = {{.fd = STDIN_FILENO}, {.fd = STDOUT_FILENO}, {.fd = STDERR_FILENO}};
    poll(streams, ELEMENTSOF(streams), 0);
    for (size_t i = 0; i < ELEMENTSOF(streams); i++)
        if (streams[i].revents & POLLNVAL && open("/dev/null", i == STDIN_FILENO ? O_WRONLY : O_RDONLY) < 0)
            _exit(EXIT_OTHER_FAILURE);
}

/* Every descriptor that executorctl opens itself has FD_CLOEXEC. */
static bool is_inherited(long fd) {
    return fd > STDERR_FILENO && fd <= INT_MAX && fcntl((int)fd, F_GETFD) == 0;
}

int descriptors_list_inherited(Buffer *fds) {
    DIR *directory = opendir("/proc/self/fd");
    if (!directory)
        return print_error("Cannot list the descriptors to pass in /proc/self/fd: %s.", strerror(errno));
    for (const struct dirent *entry; (entry = readdir(directory));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (is_inherited(fd))
            check_oom(buffer_append(fds, &fd, sizeof(fd)));
    }
    closedir(directory);
    return 0;
}

/* Inside a longer `argument`, a descriptor that is not inherited is accepted: the command's script may open
 * it. */
static int reject_path(const char *argument, const char *prefix) {
    for (const char *path = argument; (path = strstr(path, prefix)); path++) {
        const char *number = path + strlen(prefix);
        char *end;
        long fd = strtol(number, &end, 10);
        bool is_whole_argument = path == argument && !*end;
        if (isdigit((unsigned char)*number) && fd > STDERR_FILENO && (is_whole_argument || is_inherited(fd)))
            return print_error(
                "The command names %s%ld, a descriptor that a stored task does not get. Write the data "
                "to a file, put the <(...) in a quoted --shell line, or use `executorctl run`.",
                prefix, fd);
    }
    return 0;
}

int descriptors_reject_paths(char *const *arguments) {
    int r = 0;
    STRV_FOREACH(argument, arguments)
        r = r ?: reject_path(*argument, "/dev/fd/") ?: reject_path(*argument, "/proc/self/fd/");
    return r;
}

static bool input_is_empty(const struct stat *input) {
    if (S_ISCHR(input->st_mode))
        return input->st_rdev == NULL_DEVICE || isatty(STDIN_FILENO);

    char byte;
    if (S_ISREG(input->st_mode)) /* st_size is 0 for files in /proc. */
        return pread(STDIN_FILENO, &byte, 1, lseek(STDIN_FILENO, 0, SEEK_CUR)) == 0;

    /* Poll before FIONREAD: after a hangup no more data can arrive. */
    struct pollfd event = {.fd = STDIN_FILENO, .events = POLLRDHUP};
    int unread_bytes;
    return poll(&event, 1, 0) > 0 && ioctl(STDIN_FILENO, FIONREAD, &unread_bytes) == 0 && unread_bytes == 0;
}

InputMode descriptors_get_input_mode(void) {
    struct stat input, parent_input;
    if (fstat(STDIN_FILENO, &input) < 0 || input_is_empty(&input))
        return INPUT_MODE_EMPTY;

    /* A stdin shared with the parent, as in a `while read` loop, may not be intended for this command. */
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd/0", getppid());
    bool is_redirected = stat(path, &parent_input) == 0 &&
                         (parent_input.st_dev != input.st_dev || parent_input.st_ino != input.st_ino);
    return is_redirected ? INPUT_MODE_FORBIDDEN : INPUT_MODE_UNREADABLE;
}
