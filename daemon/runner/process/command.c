#include "command.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "descriptors.h"
#include "log.h"
#include "user.h"

#define SUBJECT_MAX 160

static void format_failure(StartFailure *failure, const char *action, const char *subject,
                           const char *reason) {
    snprintf(failure->message, sizeof(failure->message), "Cannot %s \"%.*s%s\": %s", action, SUBJECT_MAX,
             subject, strlen(subject) > SUBJECT_MAX ? "..." : "", reason);
}

void start_failure_set(StartFailure *failure, const char *action, const char *subject, int error) {
    failure->exit_code = EXIT_CANNOT_EXECUTE;
    format_failure(failure, action, subject, strerror(error));
}

/* The user can stop this process before exec, so the runner's descriptors are closed first. */
static int change_user(const RunnerJob *job) {
    descriptors_close_others(job);

    /* So that /dev/stdin and /dev/fd/N can be opened. The daemon created all of a worker's descriptors. */
    for (int i = 0; job->worker_name && i < RUNNER_JOB_FDS; i++)
        if (job->fds[i] >= 0 && fchown(i, job->credentials->uid, job->credentials->gid) < 0)
            return -1;
    return switch_to_user(job->credentials);
}

/* 0 means not set. If both `a` and `b` are set, the higher one applies. */
static int choose_nice(int a, int b) {
    return a && b ? MAX(a, b) : a ?: b;
}

/* Called after the change of user, so that the kernel refuses what the user could not set. The limits come
 * first, since RLIMIT_NICE may allow the value. */
static void apply_attributes(const ProcessAttributes *attributes, int configured_nice) {
    process_attributes_apply(attributes);
    int nice = choose_nice(configured_nice, attributes->nice);
    if (nice != configured_nice)
        setpriority(PRIO_PROCESS, 0, nice);
}

/* Everything between vfork() and exec. The runner has no threads and ignores no signal, and its own
 * descriptors close on exec. */
static int set_up_child(const RunnerJob *job, StartFailure *failure) {
    if (descriptors_install(job) < 0) {
        start_failure_set(failure, "pass descriptors to", job->argv.data, errno);
        return -1;
    }
    setsid();
    umask(job->umask);

    /* Nice 0 means not set, so it is no error if a niced daemon cannot lower its value to 0. */
    int nice = choose_nice(job->nice, job->credentials ? job->credentials->limits.nice : 0);
    if (setpriority(PRIO_PROCESS, 0, nice) < 0 && nice != 0) {
        char action[48];
        snprintf(action, sizeof(action), "lower the nice value to %d for", nice);
        start_failure_set(failure, action, job->argv.data, EPERM);
        return -1;
    }

    if (job->credentials && change_user(job) < 0) {
        start_failure_set(failure, "change user for", job->argv.data, errno);
        return -1;
    }

    if (job->attributes)
        apply_attributes(job->attributes, nice);

    /* A change of credentials would clear this. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (job->directory && chdir(job->directory) < 0) {
        start_failure_set(failure, "change to directory", job->directory, errno);
        return -1;
    }

    sigset_t empty_mask;
    sigemptyset(&empty_mask);
    return sigprocmask(SIG_SETMASK, &empty_mask, NULL);
}

static bool exists_in_path(const char *name) {
    for (const char *directory = getenv("PATH") ?: "/bin:/usr/bin";;) {
        int length = (int)strcspn(directory, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%.*s%s%s", length, directory, length > 0 ? "/" : "", name);
        if (access(path, F_OK) == 0)
            return true;
        if (directory[length] == '\0')
            return false;
        directory += length + 1;
    }
}

/* The errno of a search may be that of some directory in PATH, which says nothing about the command. */
static void set_exec_failure(StartFailure *failure, const char *name, int error) {
    start_failure_set(failure, "run", name, error);
    if (error == ENOENT || error == ENOTDIR)
        failure->exit_code = EXIT_NOT_FOUND;
    if (name[0] == '\0' || (!strchr(name, '/') && !exists_in_path(name))) {
        failure->exit_code = EXIT_NOT_FOUND;
        format_failure(failure, "run", name, "Command not found");
    }
}

static _Noreturn void exec_command(const RunnerJob *job, char **argv, StartFailure *failure) {
    if (set_up_child(job, failure) == 0) {
        execvp(job->argv.data, argv);
        set_exec_failure(failure, job->argv.data, errno);
    }
    log_line("executord", failure->message, strlen(failure->message));
    _exit(failure->exit_code);
}

static char **build_pointer_array(const Buffer *list) {
    size_t count = 0;
    for (const char *string = NULL; (string = nulstr_next(list, string));)
        count++;

    char **pointers = calloc(count + 1, sizeof(*pointers));
    for (size_t i = 0; pointers && i < count; i++)
        pointers[i] = (char *)nulstr_next(list, i > 0 ? pointers[i - 1] : NULL);
    return pointers;
}

static pid_t start_child(const RunnerJob *job, char **argv, StartFailure *failure) {
    /* NOLINTBEGIN(clang-analyzer-*vfork,clang-analyzer-unix.Vfork): posix_spawn() cannot do the set-up */
    pid_t pid = job->credentials ? fork() : vfork(); /* another user could block vfork() */
    if (pid == 0)
        exec_command(job, argv, failure);
    /* NOLINTEND(clang-analyzer-*vfork,clang-analyzer-unix.Vfork) */
    return pid < 0 ? -errno : pid;
}

/* Returns the bits of attributes->limit_mask whose limits differ from the runner's own. Most do not, and the
 * child would need a system call for each to find that out. */
static uint32_t select_changed_limits(const ProcessAttributes *attributes) {
    static struct rlimit own_limits[RLIM_NLIMITS];
    static uint32_t known_mask;
    uint32_t mask = attributes->limit_mask;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        uint32_t bit = 1U << resource;
        if ((mask & ~known_mask & bit) && getrlimit(resource, &own_limits[resource]) == 0)
            known_mask |= bit;
        if ((known_mask & bit) && own_limits[resource].rlim_cur == attributes->limits[resource].rlim_cur &&
            own_limits[resource].rlim_max == attributes->limits[resource].rlim_max)
            mask &= ~bit;
    }
    return mask;
}

pid_t command_spawn(const RunnerJob *job, StartFailure *failure) {
    RunnerJob reduced_job = *job;
    ProcessAttributes attributes;
    if (job->attributes && !job->credentials) {
        attributes = *job->attributes;
        attributes.limit_mask = select_changed_limits(&attributes);
        reduced_job.attributes = &attributes;
    }

    _cleanup_free_ char **argv = build_pointer_array(&job->argv);
    _cleanup_free_ char **environment = build_pointer_array(&job->environment);
    if (!argv || !environment)
        return -ENOMEM;

    /* execvp() takes PATH from the environment that it passes on. */
    char **own_environment = TAKE(environ, environment);
    pid_t pid = start_child(&reduced_job, argv, failure);
    environ = own_environment;
    return pid;
}
