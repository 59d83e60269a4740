#include "guard.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>

#include "base/log.h"
#include "basic/cleanup.h"
#include "contract/paths.h"
#include "runner/handle/runner.h"

static int get_path(Directory directory, bool system, const char *name, Buffer *path) {
    _cleanup_free_ char *parent = NULL;
    int r = directory_get_path(directory, system, &parent);
    return r < 0 ? r : buffer_printf(path, "%s/%s", parent, name);
}

/* Returns once no daemon holds the lock. The daemon must stop first, or it would start queued tasks as others
 * end. */
static int stop_daemon(const char *lock_path) {
    _cleanup_close_ int fd = open(lock_path, O_RDWR | O_CLOEXEC);
    struct flock holder = {.l_type = F_WRLCK};
    if (fd < 0 || fcntl(fd, F_GETLK, &holder) < 0)
        return -errno;
    if (holder.l_type != F_UNLCK && holder.l_pid > 0) {
        kill(holder.l_pid, SIGTERM);
        kill(holder.l_pid, SIGCONT);
    }
    return fcntl(fd, F_SETLKW, &(struct flock){.l_type = F_WRLCK}) < 0 ? -errno : 0;
}

static int stop_tasks(bool system) {
    _cleanup_(buffer_clear) Buffer lock = {}, records = {}, output = {};
    int r = get_path(DIRECTORY_RUNTIME, system, LOCK_FILE, &lock);
    if (r >= 0)
        r = get_path(DIRECTORY_RUNTIME, system, "runners", &records);
    if (r >= 0)
        r = get_path(DIRECTORY_STATE, system, "output", &output);
    if (r < 0)
        return r;

    /* Without a lock file, no daemon has started a task. */
    r = stop_daemon(lock.data);
    if (r < 0)
        return r == -ENOENT ? 0 : r;

    /* Tasks must end even if the state directory has been deleted; nothing is written here. */
    const char *output_path = access(output.data, F_OK) == 0 ? output.data : records.data;
    RunnerDirectory *runners;
    r = runner_directory_new(records.data, output_path, &runners);
    if (r < 0)
        return r;
    r = runner_directory_stop_runners(runners);
    runner_directory_free(runners);
    return r;
}

int guard_run(bool system) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGUSR2);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGHUP, SIG_IGN); /* `pkill -HUP executord` matches this process too */
    prctl(PR_SET_NAME, "executord-guard");

    int r = TEMP_FAILURE_RETRY(sigwaitinfo(&signals, NULL)) == SIGTERM ? stop_tasks(system) : 0;
    if (r < 0)
        log_error("Cannot end the running tasks: %s.", strerror(-r));
    return r < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
