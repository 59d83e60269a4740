/* LD_PRELOAD library that simulates a kernel without CONFIG_PROC_CHILDREN. */
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS
#undef _TIME_BITS
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>

static int open_unless_children(const char *path, int flags, va_list arguments) {
    if (fnmatch("/proc/*/task/*/children", path, 0) == 0) {
        errno = ENOENT;
        return -1;
    }
    int has_mode = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;
    return openat64(AT_FDCWD, path, flags, has_mode ? va_arg(arguments, mode_t) : 0);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */
__attribute__((visibility("default"))) int open64(const char *path, int flags, ...) {
    va_list arguments;
    va_start(arguments, flags);
    int fd = open_unless_children(path, flags, arguments);
    va_end(arguments);
    return fd;
}
