/* Finds a job's processes after its runner, their ancestor, has died.
 *
 * A runner's id is stored in its soft RLIMIT_LOCKS. The kernel does not enforce that limit, but it is
 * inherited across fork, exec and setsid, and programs have no reason to change it. It needs no privilege and
 * no cgroup. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Marks a process, and so its future descendants. Under a finite hard limit it stays unmarked. */
void mark_set(pid_t pid, uint64_t runner_id);

/* Kills every process with the mark of one of `runner_ids`, and waits for them unless they are stuck in the
 * kernel. */
void mark_kill_all(const uint64_t *runner_ids, size_t count);
