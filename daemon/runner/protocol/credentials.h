/* The user that a job runs as in the system service. */
#pragma once

#include <stddef.h>
#include <sys/resource.h>
#include <sys/types.h>

/* A user's settings in limits.conf, as executord-limits reports them. */
typedef struct UserLimits {
    struct rlimit resources[RLIM_NLIMITS];
    int nice; /* 0 if not set */
    int no_new_privileges;
} UserLimits;

typedef struct RunnerCredentials {
    uid_t uid;
    gid_t gid;
    UserLimits limits;
    size_t group_count;
    gid_t groups[];
} RunnerCredentials;
