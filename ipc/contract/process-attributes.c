#include "process-attributes.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/ioprio.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/syscall.h>

#include "basic/cleanup.h"
#include "basic/io.h"
#include "basic/text.h"
#include "basic/units.h"

#define OOM_SCORE_PATH "/proc/self/oom_score_adj"
#define AFFINITY_KEY "CPUAffinity"

/* RLIMIT_LOCKS is missing: the kernel ignores it, and a runner marks its processes with it. */
static const struct {
    const char *key;
    int resource;
} limit_keys[] = {
    {"LimitAS", RLIMIT_AS},
    {"LimitCORE", RLIMIT_CORE},
    {"LimitCPU", RLIMIT_CPU},
    {"LimitDATA", RLIMIT_DATA},
    {"LimitFSIZE", RLIMIT_FSIZE},
    {"LimitMEMLOCK", RLIMIT_MEMLOCK},
    {"LimitMSGQUEUE", RLIMIT_MSGQUEUE},
    {"LimitNICE", RLIMIT_NICE},
    {"LimitNOFILE", RLIMIT_NOFILE},
    {"LimitNPROC", RLIMIT_NPROC},
    {"LimitRSS", RLIMIT_RSS},
    {"LimitRTPRIO", RLIMIT_RTPRIO},
    {"LimitRTTIME", RLIMIT_RTTIME},
    {"LimitSIGPENDING", RLIMIT_SIGPENDING},
    {"LimitSTACK", RLIMIT_STACK},
};

static int get_nice(void) {
    return getpriority(PRIO_PROCESS, 0);
}

/* A real-time policy is not passed on, since a queue of such tasks could starve the machine. */
static int get_scheduling_policy(void) {
    int policy = sched_getscheduler(0);
    return policy == SCHED_BATCH || policy == SCHED_IDLE ? policy : SCHED_OTHER;
}

/* Without a class, the kernel derives the level from the nice value. */
static int get_io_priority(void) {
    int priority = (int)syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0);
    return priority > 0 && IOPRIO_PRIO_CLASS(priority) != IOPRIO_CLASS_NONE ? priority : 0;
}

/* sshd and container runtimes protect themselves with a negative score, which is not for queued work. */
static int get_oom_score_adjust(void) {
    char text[16] = {};
    _cleanup_close_ int fd = open(OOM_SCORE_PATH, O_RDONLY | O_CLOEXEC);
    int score = fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? (int)strtol(text, NULL, 10) : 0;
    return MAX(score, 0);
}

static const struct {
    const char *key;
    size_t offset;
    int minimum, maximum;
    int (*get)(void);
} integer_keys[] = {
    {"Nice", offsetof(ProcessAttributes, nice), -20, 19, get_nice},
    {"CPUSchedulingPolicy", offsetof(ProcessAttributes, scheduling_policy), 0, SCHED_IDLE,
     get_scheduling_policy},
    {"IOPriority", offsetof(ProcessAttributes, io_priority), 0, UINT16_MAX, get_io_priority},
    {"OOMScoreAdjust", offsetof(ProcessAttributes, oom_score_adjust), 0, 1000, get_oom_score_adjust},
};

static const char *format_limit(char out[static UNITS_TEXT_MAX], rlim_t limit) {
    snprintf(out, UNITS_TEXT_MAX, "%" PRIu64, (uint64_t)limit);
    return limit > INT64_MAX ? "infinity" : out;
}

static int capture_affinity(Buffer *entries) {
    cpu_set_t cpus;
    if (sched_getaffinity(0, sizeof(cpus), &cpus) < 0)
        return 0;

    int r = 0;
    const char *prefix = AFFINITY_KEY "=";
    for (int cpu = 0; r >= 0 && cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &cpus))
            continue;
        int first = cpu;
        while (CPU_ISSET(cpu + 1, &cpus))
            cpu++;
        r = buffer_printf(entries, "%s%d-%d", TAKE(prefix, ","), first, cpu);
    }
    return r < 0 ? r : buffer_append(entries, "", 1);
}

int process_attributes_capture(Buffer *entries) {
    int r = capture_affinity(entries);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(limit_keys); i++) {
        struct rlimit limit;
        char soft[UNITS_TEXT_MAX], hard[UNITS_TEXT_MAX];
        if (getrlimit(limit_keys[i].resource, &limit) == 0)
            r = buffer_printf(entries, "%s=%s:%s%c", limit_keys[i].key, format_limit(soft, limit.rlim_cur),
                              format_limit(hard, limit.rlim_max), 0);
    }
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(integer_keys); i++) {
        int value = integer_keys[i].get();
        if (value != 0)
            r = buffer_printf(entries, "%s=%d%c", integer_keys[i].key, value, 0);
    }
    return r;
}

/* Reads a decimal number or "infinity", and advances *text past it. */
static bool consume_number(const char **text, uint64_t *ret) {
    if (strncmp(*text, "infinity", strlen("infinity")) == 0) {
        *text += strlen("infinity");
        *ret = UINT64_MAX;
        return true;
    }
    if (**text < '0' || **text > '9')
        return false;
    *ret = strtoull(*text, (char **)text, 10);
    return true;
}

/* Reads FIRST, or FIRST and LAST with `separator` between them. */
static bool consume_range(const char **text, char separator, uint64_t *ret_first, uint64_t *ret_last) {
    if (!consume_number(text, ret_first))
        return false;
    *ret_last = *ret_first;
    if (**text != separator)
        return true;
    ++*text;
    return consume_number(text, ret_last) && *ret_first <= *ret_last;
}

static bool parse_affinity(const char *text, cpu_set_t *cpus) {
    CPU_ZERO(cpus);
    for (uint64_t first, last; consume_range(&text, '-', &first, &last) && last < CPU_SETSIZE; text++) {
        for (uint64_t cpu = first; cpu <= last; cpu++)
            CPU_SET(cpu, cpus);
        if (*text != ',')
            return *text == '\0';
    }
    return false;
}

static bool parse_limit(const char *text, int resource, ProcessAttributes *attributes) {
    uint64_t soft, hard;
    if (!consume_range(&text, ':', &soft, &hard) || *text)
        return false;
    attributes->limits[resource] = (struct rlimit){(rlim_t)soft, (rlim_t)hard};
    attributes->limit_mask |= 1U << resource;
    return true;
}

static int parse_attribute(const char *entry, ProcessAttributes *attributes, Error *error) {
    const char *value = text_get_assigned_value(entry, AFFINITY_KEY);
    if (value)
        return parse_affinity(value, &attributes->affinity)
                   ? 0
                   : error_set(error, ERROR_INVALID_ARGS,
                               "Invalid process attribute '%.80s': expected CPUs below %d, such as 0-3,8.",
                               entry, CPU_SETSIZE);

    for (size_t i = 0; i < ELEMENTSOF(limit_keys); i++)
        if ((value = text_get_assigned_value(entry, limit_keys[i].key)))
            return parse_limit(value, limit_keys[i].resource, attributes)
                       ? 0
                       : error_set(error, ERROR_INVALID_ARGS,
                                   "Invalid process attribute '%.80s': expected SOFT:HARD, each a number or "
                                   "infinity, with SOFT at most HARD.",
                                   entry);

    for (size_t i = 0; i < ELEMENTSOF(integer_keys); i++) {
        int64_t number;
        if (!(value = text_get_assigned_value(entry, integer_keys[i].key)))
            continue;
        if (parse_integer(value, integer_keys[i].minimum, integer_keys[i].maximum, &number) < 0)
            return error_set(error, ERROR_INVALID_ARGS,
                             "Invalid process attribute '%.80s': expected a number from %d to %d.", entry,
                             integer_keys[i].minimum, integer_keys[i].maximum);
        *(int *)((char *)attributes + integer_keys[i].offset) = (int)number;
        return 0;
    }
    return error_set(
        error, ERROR_INVALID_ARGS,
        "Unknown process attribute '%.80s': expected LimitNOFILE or another limit, Nice, CPUAffinity, "
        "CPUSchedulingPolicy, IOPriority or OOMScoreAdjust, with =VALUE.",
        entry);
}

int process_attributes_parse(const Buffer *entries, ProcessAttributes *ret, Error *error) {
    ProcessAttributes attributes = {};
    for (const char *entry = NULL; (entry = nulstr_next(entries, entry));) {
        int r = parse_attribute(entry, &attributes, error);
        if (r < 0)
            return r;
    }
    *ret = attributes;
    return 0;
}

static void apply_limit(int resource, struct rlimit requested) {
    struct rlimit current;
    if (getrlimit(resource, &current) < 0)
        return;
    struct rlimit bounded = {MIN(requested.rlim_cur, current.rlim_max),
                             MIN(requested.rlim_max, current.rlim_max)};
    if (bounded.rlim_cur != current.rlim_cur || bounded.rlim_max != current.rlim_max)
        setrlimit(resource, &bounded);
}

static void apply_affinity(const cpu_set_t *requested) {
    cpu_set_t current, common;
    if (CPU_COUNT(requested) == 0 || sched_getaffinity(0, sizeof(current), &current) < 0)
        return;
    CPU_AND(&common, &current, requested);
    if (!CPU_EQUAL(&common, &current))
        sched_setaffinity(0, sizeof(common), CPU_COUNT(&common) > 0 ? &common : requested);
}

static void apply_oom_score_adjust(int score) {
    char text[16];
    _cleanup_close_ int fd = open(OOM_SCORE_PATH, O_WRONLY | O_CLOEXEC);
    if (fd >= 0)
        write_all(fd, text, (size_t)snprintf(text, sizeof(text), "%d", score));
}

void process_attributes_apply(const ProcessAttributes *attributes) {
    if (attributes->oom_score_adjust > 0)
        apply_oom_score_adjust(attributes->oom_score_adjust);
    if (attributes->scheduling_policy != SCHED_OTHER)
        sched_setscheduler(0, attributes->scheduling_policy, &(struct sched_param){});
    if (attributes->io_priority != 0)
        syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, attributes->io_priority);
    apply_affinity(&attributes->affinity);
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        if (attributes->limit_mask & (1U << resource))
            apply_limit(resource, attributes->limits[resource]);
}
