/* The daemon's handle on one executord-runner process.
 *
 * A runner is the parent and subreaper of one command at a time, and outlives the daemon. It keeps a record
 * of its latest job in the runtime directory, which it holds locked. A later daemon that knows the runner's
 * id can tell from the record whether that job never started, still runs or has ended, and how.
 *
 * Calls return 0 or more, or a negative errno. A handle belongs to one thread at a time, except where noted.
 */
#pragma once

#include "directory.h"
#include "records.h"
#include "runner/protocol/job.h"
#include "runner/protocol/output.h"
#include "user-limits.h"

typedef struct Runner Runner;

/* Starts an idle runner. Its record exists on return, and its id is random, from 1 to INT64_MAX. */
int runner_spawn(RunnerDirectory *directory, Runner **ret);

/* A handle on an earlier daemon's runner, alive or not, for runner_wait(), runner_terminate() and
 * runner_kill() on the job that the store says it was given. It never blocks, and never signals a process
 * that reused a pid.
 */
int runner_adopt(RunnerDirectory *directory, uint64_t runner_id, uint64_t task_id, uint32_t attempt,
                 Runner **ret);

uint64_t runner_get_id(const Runner *runner);

/* 0 for an adopted runner. */
pid_t runner_get_pid(const Runner *runner);

/* False once the runner is known to be dead, and for an adopted one: it takes no more jobs. */
bool runner_is_usable(const Runner *runner);

/* Sends `job` to an idle runner. On failure the job has certainly not started. */
int runner_start(Runner *runner, const RunnerJob *job);

/* Blocks until the job and all of its processes have ended. Returns 1 with the result, or 0 if the runner
 * exited and the job certainly never started. It cannot fail: if the runner was killed, or the record is
 * missing, corrupt or from another boot, the job's remaining processes are killed and the cause is
 * CAUSE_VANISHED. */
int runner_wait(Runner *runner, RunnerResult *ret);

/* For a spawned runner: whether runner_wait() becomes non-blocking within `usec`. */
bool runner_poll_result(Runner *runner, uint64_t usec);

/* These two never block, and any thread may call them after runner_start() or runner_adopt(). They do nothing
 * unless the runner's current job is `task_id`. The first sends the whole tree SIGTERM, and SIGKILL after the
 * grace period; the second signals the command's process group, or the rest of its session once it has
 * exited. */
int runner_terminate(Runner *runner, uint64_t task_id, TaskCause cause);
int runner_kill(Runner *runner, uint64_t task_id, int signal);

/* Closes the socket of an idle runner, and reaps it. The record remains. A warm worker is terminated first; a
 * command that was not waited for continues, as after a crash, and its runner is not reaped. */
Runner *runner_free(Runner *runner);
