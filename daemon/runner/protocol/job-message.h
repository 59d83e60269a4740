/* The message that sends a job to a runner.
 *
 * It travels over a stream socket, with the job's descriptors, and the reply is the record's finished entry.
 * Both ends of the socket are always of one release, so this format may change freely. */
#pragma once

#include <sys/socket.h>

#include "job.h"

#define JOB_MESSAGE_MAX ((size_t)5 * NULSTR_BYTES_MAX)

/* RunnerJob.fds, the input spool, a warm worker's output and counter, and the extra descriptors. */
#define JOB_FDS_MAX (RUNNER_JOB_FDS + 3 + EXTRA_FDS_MAX)

/* The msg_control buffer for a job's descriptors. */
typedef union JobControl {
    struct cmsghdr header;
    char space[CMSG_SPACE(JOB_FDS_MAX * sizeof(int))];
} JobControl;

/* Appends the message for a job, without its input. Returns 0, -EINVAL, -E2BIG or -ENOMEM. */
int job_encode(Buffer *out, const RunnerJob *job, uint8_t serial);

/* Writes the descriptors that go with the message of a valid job, in order, and returns their number. */
size_t job_list_fds(const RunnerJob *job, int out[static JOB_FDS_MAX]);

typedef struct DecodedJob {
    RunnerJob job;
    uint8_t serial;
    ExtraDescriptor extra_fds[EXTRA_FDS_MAX]; /* job.extra_fds points here */
} DecodedJob;

/* Decodes one complete message, and assigns its descriptors `fds` to the job's fields. The job borrows from
 * `data` and `fds`; `data` is aligned as by malloc(). Returns 0 or -EBADMSG. */
int job_decode(const char *data, size_t size, const int *fds, size_t fd_count, DecodedJob *out);
