/* Giving a job's descriptors their numbers, in the child. Both are safe between vfork() and exec. */
#pragma once

#include "runner/protocol/job.h"

/* Returns 0, or -1 with errno. */
int descriptors_install(const RunnerJob *job);

/* Closes all that are not the job's, without waiting for exec. */
void descriptors_close_others(const RunnerJob *job);
