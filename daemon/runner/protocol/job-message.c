#include "job-message.h"

#include <errno.h>
#include <unistd.h>

#include "pack.h"

#define FLAG_FD(number) (1U << (number))
#define FLAG_SEPARATE_STDERR (1U << RUNNER_JOB_FDS)
#define FLAG_LAUNCHER (FLAG_SEPARATE_STDERR << 1)
#define FLAG_INPUT_SPOOL (FLAG_LAUNCHER << 1)
#define FLAG_WORKER_OUTPUT (FLAG_INPUT_SPOOL << 1)
#define FLAG_ATTRIBUTES (FLAG_WORKER_OUTPUT << 1)

#define JOB_FIXED_SIZE (14 * sizeof(uint32_t) + 4 * sizeof(uint64_t))

/* Encodes `text` as a list of one string, and NULL as an empty list. */
static Buffer nulstr_from_string(const char *text) {
    return (Buffer){.data = (char *)text, .size = text ? strlen(text) + 1 : 0};
}

static bool is_terminated(const Buffer *list) {
    return list->size == 0 || list->data[list->size - 1] == '\0';
}

static char *pack_nulstr(char *cursor, const Buffer *list) {
    return pack_bytes(pack_u32(cursor, (uint32_t)list->size), list->data, list->size);
}

static Buffer unpack_nulstr(Unpacker *unpacker) {
    uint32_t size = unpack_u32(unpacker);
    const char *data = unpack_bytes(unpacker, size);
    if (!data || size == 0)
        return (Buffer){};
    Buffer list = {.data = (char *)data, .size = size};
    unpacker->overrun |= !is_terminated(&list);
    return list;
}

static size_t get_credentials_size(const RunnerCredentials *credentials) {
    return credentials ? sizeof(*credentials) + credentials->group_count * sizeof(gid_t) : 0;
}

/* The struct is sent in its memory layout, so its offset must be a multiple of 8. */
static const RunnerCredentials *unpack_credentials(Unpacker *unpacker) {
    uint32_t size = unpack_u32(unpacker);
    const RunnerCredentials *credentials = size > 0 ? (const void *)unpack_bytes(unpacker, size) : NULL;
    if (credentials && (size < sizeof(*credentials) || credentials->group_count > size ||
                        size != get_credentials_size(credentials)))
        unpacker->overrun = true;
    return credentials;
}

static bool extra_fds_are_valid(const RunnerJob *job) {
    if (job->extra_fd_count > EXTRA_FDS_MAX)
        return false;
    for (size_t i = 0; i < job->extra_fd_count; i++)
        if (job->extra_fds[i].number <= STDERR_FILENO)
            return false;
    return true;
}

static bool job_is_valid(const RunnerJob *job) {
    return job->exit_type < EXIT_TYPE_COUNT && job->input_mode < INPUT_MODE_COUNT &&
           extra_fds_are_valid(job) && job->task_id >> TASK_ID_BITS == 0 && job->argv.size > 0 &&
           is_terminated(&job->argv) && is_terminated(&job->environment);
}

int job_encode(Buffer *out, const RunnerJob *job, uint8_t serial) {
    if (!job_is_valid(job))
        return -EINVAL;

    Buffer directory = nulstr_from_string(job->directory);
    Buffer name = nulstr_from_string(job->worker_name);
    size_t attributes_size = job->attributes ? sizeof(*job->attributes) : 0;
    size_t size = JOB_FIXED_SIZE + attributes_size + job->extra_fd_count * sizeof(uint32_t) + job->argv.size +
                  job->environment.size + directory.size + name.size + get_credentials_size(job->credentials);
    if (size > JOB_MESSAGE_MAX)
        return -E2BIG;
    int r = buffer_reserve(out, size);
    if (r < 0)
        return r;

    uint32_t flags = job->separate_stderr ? FLAG_SEPARATE_STDERR : 0;
    flags |= job->has_launcher ? FLAG_LAUNCHER : 0;
    flags |= job->has_input_spool ? FLAG_INPUT_SPOOL : 0;
    flags |= job->worker_output.is_present ? FLAG_WORKER_OUTPUT : 0;
    flags |= job->attributes ? FLAG_ATTRIBUTES : 0;
    for (int i = 0; i < RUNNER_JOB_FDS; i++)
        flags |= job->fds[i] >= 0 ? FLAG_FD(i) : 0;

    char *cursor = pack_u32(out->data + out->size, (uint32_t)size);
    cursor = pack_u32(cursor, serial);
    cursor = pack_u32(cursor, flags);
    cursor = pack_u32(cursor, job->exit_type);
    cursor = pack_bytes(cursor, job->attributes, attributes_size); /* memory layout, so at a multiple of 8 */
    cursor = pack_u32(cursor, job->input_mode);
    cursor = pack_u32(cursor, (uint32_t)get_credentials_size(job->credentials));
    cursor = pack_bytes(cursor, job->credentials, get_credentials_size(job->credentials));
    cursor = pack_u64(cursor, job->task_id);
    cursor = pack_u32(cursor, job->attempt);
    cursor = pack_u32(cursor, job->umask);
    cursor = pack_u32(cursor, (uint32_t)job->nice);
    cursor = pack_u64(cursor, job->output_limit);
    cursor = pack_u64(cursor, job->timeout_usec);
    cursor = pack_u64(cursor, job->grace_usec);
    cursor = pack_nulstr(cursor, &job->argv);
    cursor = pack_nulstr(cursor, &job->environment);
    cursor = pack_nulstr(cursor, &directory);
    cursor = pack_nulstr(cursor, &name);
    cursor = pack_u32(cursor, (uint32_t)job->extra_fd_count);
    for (size_t i = 0; i < job->extra_fd_count; i++)
        cursor = pack_u32(cursor, (uint32_t)job->extra_fds[i].number);
    *cursor = '\0';
    out->size += size;
    return 0;
}

size_t job_list_fds(const RunnerJob *job, int out[static JOB_FDS_MAX]) {
    size_t count = 0;
    for (int i = 0; i < RUNNER_JOB_FDS; i++)
        if (job->fds[i] >= 0)
            out[count++] = job->fds[i];
    if (job->has_input_spool)
        out[count++] = job->input_spool_fd;
    if (job->worker_output.is_present) {
        out[count++] = job->worker_output.pipe_fd;
        out[count++] = job->worker_output.counter_fd;
    }
    for (size_t i = 0; i < job->extra_fd_count; i++)
        out[count++] = job->extra_fds[i].fd;
    return count;
}

/* Returns the next descriptor of `fds`, or -1 unless `is_present`. */
static int unpack_fd(Unpacker *fds, bool is_present) {
    int fd = -1;
    if (is_present)
        unpack_copy(fds, &fd, sizeof(fd));
    return fd;
}

int job_decode(const char *data, size_t size, const int *fds, size_t fd_count, DecodedJob *out) {
    Unpacker unpacker = {.cursor = data, .remaining_size = size};
    uint32_t stated_size = unpack_u32(&unpacker);
    uint32_t serial = unpack_u32(&unpacker);
    uint32_t flags = unpack_u32(&unpacker);

    RunnerJob job = {
        .separate_stderr = flags & FLAG_SEPARATE_STDERR,
        .has_launcher = flags & FLAG_LAUNCHER,
        .has_input_spool = flags & FLAG_INPUT_SPOOL,
        .worker_output.is_present = flags & FLAG_WORKER_OUTPUT,
        .extra_fds = out->extra_fds,
    };
    job.exit_type = (ExitType)unpack_u32(&unpacker);
    if (flags & FLAG_ATTRIBUTES)
        job.attributes = (const void *)unpack_bytes(&unpacker, sizeof(*job.attributes));
    job.input_mode = (InputMode)unpack_u32(&unpacker);
    job.credentials = unpack_credentials(&unpacker);
    job.task_id = unpack_u64(&unpacker);
    job.attempt = unpack_u32(&unpacker);
    job.umask = unpack_u32(&unpacker);
    job.nice = (int32_t)unpack_u32(&unpacker);
    job.output_limit = unpack_u64(&unpacker);
    job.timeout_usec = unpack_u64(&unpacker);
    job.grace_usec = unpack_u64(&unpacker);
    job.argv = unpack_nulstr(&unpacker);
    job.environment = unpack_nulstr(&unpacker);
    job.directory = unpack_nulstr(&unpacker).data;
    job.worker_name = unpack_nulstr(&unpacker).data;
    job.extra_fd_count = unpack_u32(&unpacker);

    Unpacker fd_unpacker = {.cursor = (const char *)fds, .remaining_size = fd_count * sizeof(int)};
    for (int i = 0; i < RUNNER_JOB_FDS; i++)
        job.fds[i] = unpack_fd(&fd_unpacker, flags & FLAG_FD(i));
    job.input_spool_fd = unpack_fd(&fd_unpacker, job.has_input_spool);
    job.worker_output.pipe_fd = unpack_fd(&fd_unpacker, job.worker_output.is_present);
    job.worker_output.counter_fd = unpack_fd(&fd_unpacker, job.worker_output.is_present);
    for (size_t i = 0; i < job.extra_fd_count && i < EXTRA_FDS_MAX; i++)
        out->extra_fds[i] =
            (ExtraDescriptor){.number = (int)unpack_u32(&unpacker), .fd = unpack_fd(&fd_unpacker, true)};

    if (stated_size != size || !unpack_is_complete(&unpacker) || !unpack_is_complete(&fd_unpacker) ||
        !job_is_valid(&job))
        return -EBADMSG;
    out->job = job;
    out->serial = (uint8_t)serial;
    return 0;
}
