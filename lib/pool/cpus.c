#include "cpus.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "wait.h"

/* The quota is read at most once in 2^27 ns, which is 134 ms. */
#define QUOTA_INTERVAL_SHIFT 27

/* With "c" no call on the stream is a cancellation point. */
#define READ_MODE "rce"

typedef struct Cgroup {
    bool is_v1;
    char path[PATH_MAX];
} Cgroup;

static bool lists_cpu_controller(char *names) {
    for (const char *name; (name = strsep(&names, ",\n"));)
        if (strcmp(name, "cpu") == 0)
            return true;
    return false;
}

/* The cgroup in the v1 hierarchy that has the cpu controller, or else the one in the v2 hierarchy. */
static void find_cgroup(FILE *file, Cgroup *cgroup) {
    char line[PATH_MAX];

    while (!cgroup->is_v1 && fgets(line, sizeof(line), file)) {
        char *rest = line, *hierarchy = strsep(&rest, ":"), *controllers = strsep(&rest, ":");

        if (!rest)
            continue;
        cgroup->is_v1 = lists_cpu_controller(controllers);
        if (cgroup->is_v1 || strcmp(hierarchy, "0") == 0)
            snprintf(cgroup->path, sizeof(cgroup->path), "%s", strsep(&rest, "\n"));
    }
}

/* Decodes the \ooo sequences of mountinfo in place. */
static char *unescape_path(char *path) {
    char *out = path;

    for (const char *in = path; *in; in++)
        if (*in == '\\' && strspn(in + 1, "01234567") >= 3) {
            *out++ = (char)((in[1] - '0') << 6 | (in[2] - '0') << 3 | (in[3] - '0'));
            in += 3;
        } else
            *out++ = *in;
    *out = '\0';
    return path;
}

/* If this line of mountinfo shows the cgroup, sets `directory` and returns the length of the mount point in
 * it. Otherwise returns 0. */
static size_t locate_cgroup(char *line, const Cgroup *cgroup, char directory[static PATH_MAX]) {
    char *type = strstr(line, cgroup->is_v1 ? " - cgroup " : " - cgroup2 "), *fields[5];

    if (!type || (cgroup->is_v1 && !lists_cpu_controller(strrchr(type, ' ') + 1)))
        return 0;
    for (size_t i = 0; i < 5; i++)
        if (!(fields[i] = strsep(&line, " ")))
            return 0;

    const char *root = unescape_path(fields[3]), *mount_point = unescape_path(fields[4]);
    size_t length = strcmp(root, "/") == 0 ? 0 : strlen(root);
    if (strncmp(cgroup->path, root, length) != 0 || (cgroup->path[length] && cgroup->path[length] != '/'))
        return 0;
    return snprintf(directory, PATH_MAX, "%s%s", mount_point, cgroup->path + length) < PATH_MAX
               ? strlen(mount_point)
               : 0;
}

/* The number at `index`, 0 or 1, in the file. 0 if it is absent or "max". */
static long long read_number(const char *directory, const char *name, unsigned index) {
    char path[PATH_MAX + 32], text[64];

    snprintf(path, sizeof(path), "%s/%s", directory, name);
    FILE *file = fopen(path, READ_MODE);
    if (!file)
        return 0;

    const char *field = fgets(text, sizeof(text), file);
    fclose(file);
    if (field && index > 0)
        field = strchr(field, ' ');
    return field ? strtoll(field, NULL, 10) : 0;
}

static uint32_t read_own_quota(const char *directory, bool is_v1) {
    long long quota = read_number(directory, is_v1 ? "cpu.cfs_quota_us" : "cpu.max", 0);
    long long period =
        quota > 0 ? read_number(directory, is_v1 ? "cpu.cfs_period_us" : "cpu.max", !is_v1) : 0;

    return period > 0 ? (uint32_t)MIN((quota - 1) / period + 1, UINT32_MAX) : UINT32_MAX;
}

uint32_t pool_read_cpu_quota(const char *cgroup_path, const char *mountinfo_path) {
    char line[PATH_MAX], directory[PATH_MAX];
    Cgroup cgroup = {0};
    uint32_t lowest = UINT32_MAX;

    FILE *file = fopen(cgroup_path, READ_MODE);
    if (!file)
        return lowest;
    find_cgroup(file, &cgroup);
    fclose(file);

    file = fopen(mountinfo_path, READ_MODE);
    if (!file)
        return lowest;
    while (fgets(line, sizeof(line), file)) {
        size_t mount_length = locate_cgroup(line, &cgroup, directory);

        for (bool has_next = mount_length > 0; has_next;) {
            uint32_t quota = read_own_quota(directory, cgroup.is_v1);
            char *slash = strrchr(directory + mount_length, '/');

            lowest = MIN(lowest, quota);
            has_next = slash != NULL;
            if (slash)
                *slash = '\0';
        }
    }
    fclose(file);
    return lowest;
}

static uint32_t get_cpu_quota(void) {
    static _Atomic uint64_t cache; /* the interval's number, and the quota in the low 32 bits */
    uint64_t interval = (uint32_t)(clock_now_nsec() >> QUOTA_INTERVAL_SHIFT), cached = atomic_load(&cache);

    if (cached == 0 || cached >> 32 != interval) {
        cached = interval << 32 | pool_read_cpu_quota("/proc/self/cgroup", "/proc/self/mountinfo");
        atomic_store(&cache, cached);
    }
    return (uint32_t)cached;
}

uint32_t pool_count_usable_cpus(void) {
    cpu_set_t cpus[8];
    uint32_t count = sched_getaffinity(0, sizeof(cpus), cpus) == 0 ? CPU_COUNT_S(sizeof(cpus), cpus) : 1;
    uint32_t quota = get_cpu_quota();

    return MIN(count, quota);
}
