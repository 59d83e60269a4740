/* Preloaded into the daemon and its runners, it injects faults. $FAULTS names a directory, in
 * which each of these entries is active while it exists:
 *
 *     kill -> N           SIGKILL for the daemon at its Nth step from now: an externally visible system call
 *     fail-write -> TEXT  EIO for writes to files with this in their path
 *     fail-sync -> TEXT   the same for fsync() and fdatasync()
 *     file-system -> N    statfs() reports the type N
 *     disk/               receives a snapshot of each synced file: the state after a power loss
 *
 * Each sync takes $FAULTS_SYNC_USEC longer. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&(function)))dlsym(RTLD_NEXT, #function))

static char *format_control_path(char buffer[static PATH_MAX], const char *name) {
    snprintf(buffer, PATH_MAX, "%s/%s", getenv("FAULTS") ?: "/nonexistent", name);
    return buffer;
}

static bool read_link(const char *path, char buffer[static PATH_MAX]) {
    int saved_errno = errno;
    ssize_t length = readlink(path, buffer, PATH_MAX - 1);
    buffer[length > 0 ? length : 0] = '\0';
    errno = saved_errno;
    return length > 0;
}

static char *format_fd_path(char buffer[static PATH_MAX], int fd) {
    snprintf(buffer, PATH_MAX, "/proc/self/fd/%d", fd);
    return buffer;
}

static void count_step(void) {
    static atomic_long step_count;
    char path[PATH_MAX], kill_step[PATH_MAX];
    if (strcmp(program_invocation_short_name, "executord") == 0 &&
        read_link(format_control_path(path, "kill"), kill_step) &&
        ++step_count >= strtol(kill_step, NULL, 10))
        kill(getpid(), SIGKILL);
}

static bool should_fail(const char *fault, int fd) {
    char path[PATH_MAX], text[PATH_MAX], file[PATH_MAX];
    if (!read_link(format_control_path(path, fault), text) || !read_link(format_fd_path(path, fd), file) ||
        !strstr(file, text))
        return false;
    errno = EIO;
    return true;
}

/* Names a file's snapshot by inode and birth time (inodes are reused), and a directory's by its path. */
static bool format_snapshot_name(char buffer[static PATH_MAX], const char *path) {
    struct statx status;
    if (statx(AT_FDCWD, path, 0, STATX_TYPE | STATX_INO | STATX_BTIME, &status) < 0)
        return false;
    if (!S_ISDIR(status.stx_mode)) {
        snprintf(buffer, PATH_MAX, "%llu-%lld.%u", status.stx_ino, status.stx_btime.tv_sec,
                 status.stx_btime.tv_nsec);
        return S_ISREG(status.stx_mode);
    }
    if (!realpath(path, buffer))
        return false;
    for (char *slash; (slash = strchr(buffer, '/'));)
        *slash = '%';
    return true;
}

/* Writes one line per entry of path to output_fd: SNAPSHOT_NAME/ENTRY_NAME. */
static void write_directory_listing(const char *path, int output_fd) {
    DIR *directory = opendir(path);
    if (!directory)
        abort();
    for (const struct dirent *entry; (entry = readdir(directory));) {
        char child[2 * PATH_MAX], name[PATH_MAX];
        snprintf(child, sizeof(child), "%s/%s", path, entry->d_name);
        if (entry->d_name[0] != '.' && format_snapshot_name(name, child))
            dprintf(output_fd, "%s/%s\n", name, entry->d_name);
    }
    closedir(directory);
}

/* Reads from fd itself if possible: closing a second descriptor would release SQLite's POSIX locks. */
static void copy_file(int fd, const char *path, int output_fd) {
    int source = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY ? open(path, O_RDONLY | O_CLOEXEC) : fd;
    off_t offset = 0;
    while (sendfile(output_fd, source, &offset, INT_MAX) > 0)
        continue;
    if (source != fd)
        close(source);
}

static void snapshot_fd(int fd) {
    char path[PATH_MAX], name[PATH_MAX];
    int disk_fd = open(format_control_path(path, "disk"), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (disk_fd < 0)
        return;

    flock(disk_fd, LOCK_EX);
    int output_fd = openat(disk_fd, "draft", O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    if (output_fd < 0 || !format_snapshot_name(name, format_fd_path(path, fd)))
        abort();
    if (name[0] == '%')
        write_directory_listing(path, output_fd);
    else
        copy_file(fd, path, output_fd);
    renameat(disk_fd, "draft", disk_fd, name);
    close(output_fd);
    flock(disk_fd, LOCK_UN);
    close(disk_fd);
}

static int sync_fd(int (*real_sync)(int fd), int fd) {
    count_step();
    if (should_fail("fail-sync", fd))
        return -1;
    const char *usec = getenv("FAULTS_SYNC_USEC");
    if (usec)
        usleep((useconds_t)strtoul(usec, NULL, 10));
    snapshot_fd(fd);
    count_step();
    return real_sync(fd);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

int fsync(int fd) {
    return sync_fd(REAL(fsync), fd);
}

int fdatasync(int fd) {
    return sync_fd(REAL(fdatasync), fd);
}

ssize_t write(int fd, const void *data, size_t size) {
    count_step();
    return should_fail("fail-write", fd) ? -1 : REAL(write)(fd, data, size);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset) {
    count_step();
    return should_fail("fail-write", fd) ? -1 : REAL(pwrite64)(fd, data, size, offset);
}

int ftruncate64(int fd, off64_t size) {
    count_step();
    return REAL(ftruncate64)(fd, size);
}

int unlinkat(int directory, const char *name, int flags) {
    count_step();
    return REAL(unlinkat)(directory, name, flags);
}

int statfs64(const char *file, struct statfs64 *status) {
    char path[PATH_MAX], type[PATH_MAX];
    int r = REAL(statfs64)(file, status);
    if (r == 0 && read_link(format_control_path(path, "file-system"), type))
        status->f_type = strtol(type, NULL, 0);
    return r;
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
    count_step();
    ssize_t sent = REAL(sendmsg)(fd, message, flags);
    count_step();
    return sent;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
