/* Reads a user's limits.conf settings by running executord-limits. */
#pragma once

#include "directory.h"
#include "runner/protocol/credentials.h"

/* Blocks for some milliseconds. -EPERM if pam_limits denies `user`, or requires a chroot. */
int runner_directory_get_user_limits(const RunnerDirectory *directory, const char *user, UserLimits *ret);
