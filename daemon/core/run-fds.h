/* The descriptors that a caller passes to Run. Each is charged to QUOTA_DESCRIPTORS of the task's owner. */
#pragma once

#include "users/account.h"

#define RUN_FDS 3

typedef struct RunFds {
    int standard[RUN_FDS]; /* -1 for none */
    Buffer extra;          /* of ExtraDescriptor */
} RunFds;

#define RUN_FDS_EMPTY ((RunFds){.standard = {-1, -1, -1}})

bool run_fds_is_empty(const RunFds *fds);

/* Closes the descriptors, releases their quota of `owner`, and leaves `fds` empty. */
void run_fds_close(RunFds *fds, Account *owner);
