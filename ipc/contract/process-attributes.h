/* What a command inherits from its submitter besides the environment: resource limits, nice value, CPU
 * affinity, scheduling policy, I/O priority and OOM score.
 *
 * On the bus and in the store they are a nulstr of KEY=VALUE, such as LimitNOFILE=1024:524288, Nice=7 and
 * CPUAffinity=0-3,8. All functions are thread-safe. */
#pragma once

#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/resource.h>

#include "basic/buffer.h"
#include "errors.h"

/* A descriptor that a command gets under `number`, which is above 2. */
typedef struct ExtraDescriptor {
    int number;
    int fd;
} ExtraDescriptor;

/* Plain data. All zeroes changes nothing. */
typedef struct ProcessAttributes {
    uint32_t limit_mask; /* a bit for each entry of `limits` that is given */
    struct rlimit limits[RLIM_NLIMITS];
    int nice;
    int scheduling_policy; /* SCHED_OTHER, SCHED_BATCH or SCHED_IDLE */
    int io_priority;       /* as for ioprio_set(2) */
    int oom_score_adjust;
    cpu_set_t affinity;
} ProcessAttributes;

/* Appends the calling thread's attributes to the nulstr `entries`. Returns 0 or -ENOMEM. */
int process_attributes_capture(Buffer *entries);

/* Returns 0, or -EINVAL with `error` naming the invalid entry. */
int process_attributes_parse(const Buffer *entries, ProcessAttributes *ret, Error *error);

/* Applies all but `nice`, which the caller combines with the executor's, to the calling process. No hard
 * limit is raised, and the affinity stays within the current one unless they share no CPU. What the process
 * may not set stays as it is. Safe between vfork() and exec. */
void process_attributes_apply(const ProcessAttributes *attributes);
