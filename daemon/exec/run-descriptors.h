/* Passes the descriptors of a Run to each of its attempts. For pool threads. */
#pragma once

#include "core/task.h"

/* Lends the descriptors of `task`, which has an extension, to `job`. With `may_retry`, standard input is
 * rewound or spooled, so that each attempt reads the same bytes. Returns 0, or a negative errno for a
 * transient resource exhaustion. */
int run_descriptors_attach(const Task *task, bool may_retry, RunnerJob *job);
