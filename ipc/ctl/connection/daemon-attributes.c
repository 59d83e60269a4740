#include "daemon-attributes.h"

#include <fcntl.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/io.h"
#include "options/environment.h"

/* Always the first entry of the environment. */
#define STARTED_BY_CLIENT "EXECUTORD_STARTED_BY=executorctl"
#define PROC_FILE_BYTES_MAX (1U << 20)

char **daemon_make_environment(void) {
    static const char *const names[] = {"HOME",
                                        "USER",
                                        "XDG_CONFIG_HOME",
                                        "XDG_STATE_HOME",
                                        "XDG_RUNTIME_DIR",
                                        "DBUS_SESSION_BUS_ADDRESS",
                                        "EXECUTORD_LOG_LEVEL",
                                        "ASAN_OPTIONS",
                                        "LSAN_OPTIONS",
                                        "TSAN_OPTIONS",
                                        "UBSAN_OPTIONS"};
    char **environment = NULL;
    environment_put(&environment, STARTED_BY_CLIENT);
    for (size_t i = 0; i < ELEMENTSOF(names); i++) {
        const char *value = getenv(names[i]);
        if (value)
            environment_set(&environment, names[i], value);
    }
    return environment;
}

static rlim_t get_default_soft_limit(int resource) {
    return resource == RLIMIT_CORE     ? 0
           : resource == RLIMIT_NOFILE ? 1024
           : resource == RLIMIT_STACK  ? 8U << 20
                                       : RLIM_INFINITY;
}

/* Errors are ignored: daemon_compare_restrictions() detects any restriction that remains. */
void daemon_reset_attributes(void) {
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit = {};
        getrlimit(resource, &limit);
        limit.rlim_cur = MIN(get_default_soft_limit(resource), limit.rlim_max);
        setrlimit(resource, &limit);
    }
    setpriority(PRIO_PROCESS, 0, 0);
    sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){});
    syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, 0);
    umask(0022);

    /* The kernel intersects `all_cpus` with the cgroup's cpuset. */
    cpu_set_t all_cpus;
    memset(&all_cpus, 0xff, sizeof(all_cpus));
    sched_setaffinity(0, sizeof(all_cpus), &all_cpus);

    _cleanup_close_ int oom_score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
    write_all(oom_score, "0", 1);
}

static int open_proc_file(pid_t pid, const char *name) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return open(path, O_RDONLY | O_CLOEXEC);
}

static bool was_started_by_client(pid_t pid) {
    char entry[sizeof(STARTED_BY_CLIENT)];
    _cleanup_close_ int fd = open_proc_file(pid, "environ");
    return fd >= 0 && read_exactly(fd, entry, sizeof(entry)) == 0 &&
           memcmp(entry, STARTED_BY_CLIENT, sizeof(entry)) == 0;
}

/* The number that follows `key` in `text`; 0 if there is none, or it is negative. */
static long parse_field(const Buffer *text, const char *key) {
    const char *field = text->data ? strstr(text->data, key) : NULL;
    long value = field ? strtol(field + strlen(key), NULL, 10) : 0;
    return MAX(value, 0);
}

static void read_proc_file(pid_t pid, const char *name, Buffer *text) {
    _cleanup_close_ int fd = open_proc_file(pid, name);
    read_to_end(fd, PROC_FILE_BYTES_MAX, text);
}

enum {
    LEVEL_NICE = RLIM_NLIMITS,
    LEVEL_IDLE,
    LEVEL_OOM_SCORE,
    LEVEL_NO_NEW_PRIVS,
    LEVEL_SECCOMP,
    LEVEL_COUNT
};

/* A higher level is more restricted. The levels are 0 if `pid` has exited. */
static void get_restriction_levels(pid_t pid, uint64_t levels[static LEVEL_COUNT]) {
    for (int resource = 0; resource < RLIM_NLIMITS; resource++) {
        struct rlimit limit = {.rlim_max = RLIM_INFINITY};
        prlimit(pid, resource, NULL, &limit);
        levels[resource] = RLIM_INFINITY - limit.rlim_max;
    }
    int nice_value = getpriority(PRIO_PROCESS, (id_t)pid);
    levels[LEVEL_NICE] = (uint64_t)MAX(nice_value, 0);
    levels[LEVEL_IDLE] = sched_getscheduler(pid) == SCHED_IDLE;

    _cleanup_(buffer_clear) Buffer oom_score = {}, status = {};
    read_proc_file(pid, "oom_score_adj", &oom_score);
    read_proc_file(pid, "status", &status);
    levels[LEVEL_OOM_SCORE] = (uint64_t)parse_field(&oom_score, "");
    levels[LEVEL_NO_NEW_PRIVS] = (uint64_t)parse_field(&status, "\nNoNewPrivs:");
    levels[LEVEL_SECCOMP] = (uint64_t)parse_field(&status, "\nSeccomp_filters:");
}

Restrictions daemon_compare_restrictions(pid_t pid) {
    static const char *const names[LEVEL_COUNT] = {
        [LEVEL_NICE] = "a higher nice value",     [LEVEL_IDLE] = "the scheduling policy SCHED_IDLE",
        [LEVEL_OOM_SCORE] = "a higher OOM score", [LEVEL_NO_NEW_PRIVS] = "no_new_privs",
        [LEVEL_SECCOMP] = "a seccomp filter",
    };
    Restrictions restrictions = {};
    if (!was_started_by_client(pid))
        return restrictions;

    uint64_t daemon_levels[LEVEL_COUNT], own_levels[LEVEL_COUNT];
    get_restriction_levels(pid, daemon_levels);
    get_restriction_levels(getpid(), own_levels);
    for (int i = 0; i < LEVEL_COUNT; i++) {
        if (daemon_levels[i] > own_levels[i])
            restrictions.daemon_only = names[i] ?: "a lower hard resource limit";
        restrictions.has_caller_only |= own_levels[i] > daemon_levels[i];
    }
    return restrictions;
}
