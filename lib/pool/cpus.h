/* How many CPUs the process may use. */
#pragma once

#include <stdint.h>

/* The lesser of the affinity's CPU count and the cgroups' quota, as Java's availableProcessors(). */
uint32_t pool_count_usable_cpus(void);

/* The lowest CPU quota of the process's cgroup and its ancestors, rounded up; UINT32_MAX if there is none.
 * The paths name files in the formats of /proc/self/cgroup and /proc/self/mountinfo. */
uint32_t pool_read_cpu_quota(const char *cgroup_path, const char *mountinfo_path);
