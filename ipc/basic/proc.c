#include "proc.h"

#include <errno.h>
#include <fcntl.h>
#include <mntent.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>

#include "io.h"

/* The fields of /proc/PID/stat. */
enum {
    STAT_STATE = 3,
    STAT_PARENT = 4,
    STAT_THREAD_COUNT = 20,
    STAT_START_TIME = 22,
};

DEFINE_CLEANUP(FILE *, endmntent)

int proc_read(pid_t pid, const char *file, Buffer *text) {
    char path[96];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, file);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;

    text->size = 0;
    int r = buffer_append(text, "", 0);
    return r < 0 ? r : read_to_end(fd, SIZE_MAX, text);
}

pid_t proc_read_next_pid(DIR *directory) {
    for (const struct dirent *entry; (entry = readdir(directory));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0)
            return pid;
    }
    return 0;
}

int proc_read_status(pid_t pid, ProcessStatus *ret) {
    _cleanup_(buffer_clear) Buffer text = {};
    int r = proc_read(pid, "stat", &text);
    if (r < 0 || text.size == 0)
        return r < 0 ? r : -ESRCH;

    const char *name = strchr(text.data, '(');
    const char *cursor = strrchr(text.data, ')'); /* the name may contain parentheses */
    if (!name || !cursor)
        return -EBADMSG;
    ProcessStatus status = {.pid = pid};
    snprintf(status.name, sizeof(status.name), "%.*s", (int)(cursor - name - 1), name + 1);

    for (int field = STAT_STATE; (cursor = strchr(cursor + 1, ' ')); field++) {
        if (field == STAT_STATE) {
            status.is_zombie = cursor[1] == 'Z' || cursor[1] == 'X';
            status.is_stopped = cursor[1] == 'T';
        } else if (field == STAT_PARENT)
            status.parent = (pid_t)strtol(cursor, NULL, 10);
        else if (field == STAT_THREAD_COUNT)
            status.is_zombie &= strtol(cursor, NULL, 10) <= 1;
        else if (field == STAT_START_TIME) {
            status.start_time = strtoull(cursor, NULL, 10);
            *ret = status;
            return 0;
        }
    }
    return -EBADMSG;
}

/* hidepid also hides those of our own processes that are not dumpable, such as ssh-agent. */
static bool is_mounted_with_hidepid(void) {
    _cleanup_(endmntentp) FILE *mounts = setmntent("/proc/self/mounts", "re");
    bool has_hidepid = false;
    struct mntent mount;
    char line[1024];
    while (mounts && getmntent_r(mounts, &mount, line, sizeof(line)))
        if (strcmp(mount.mnt_dir, "/proc") == 0)
            has_hidepid = hasmntopt(&mount, "hidepid");
    return has_hidepid;
}

static int probe_pids(Buffer *pids) {
    char text[16] = {};
    _cleanup_close_ int fd = open("/proc/sys/kernel/pid_max", O_RDONLY | O_CLOEXEC);
    if (fd < 0 || read(fd, text, sizeof(text) - 1) < 0)
        return -errno;

    pid_t pid_max = (pid_t)strtol(text, NULL, 10);
    for (pid_t pid = 1; pid < pid_max; pid++)
        if (tgkill(pid, pid, 0) == 0 && buffer_append(pids, &pid, sizeof(pid)) < 0)
            return -ENOMEM;
    return 0;
}

int proc_list_pids(Buffer *pids) {
    if (is_mounted_with_hidepid())
        return probe_pids(pids);

    _cleanup_(closedirp) DIR *processes = opendir("/proc");
    if (!processes)
        return -errno;
    for (pid_t pid; (pid = proc_read_next_pid(processes)) > 0;)
        if (buffer_append(pids, &pid, sizeof(pid)) < 0)
            return -ENOMEM;
    return 0;
}
