#include "worker-error.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include "basic/units.h"
#include "core/pool-status.h"

#define LAST_OUTPUT_BYTES_MAX 600

bool worker_error_is_disconnect(int code) {
    return code == -ENOTCONN || code == -EPIPE;
}

static void format_exit(const RunnerResult *result, const char *phase, Error *error) {
    if (result->cause == CAUSE_NOT_STARTED)
        error_format(error, ERROR_WORKER_FAILED, "cannot start: %s", result->error);
    else if (result->cause == CAUSE_VANISHED)
        error_format(error, ERROR_WORKER_FAILED, "was lost %s: %s", phase, result->error);
    else if (result->cause == CAUSE_CANCEL)
        error_format(error, ERROR_WORKER_FAILED, "closed its channel %s", phase);
    else if (result->signal)
        error_format(error, ERROR_WORKER_FAILED, "was killed by SIG%s %s",
                     sigabbrev_np(result->signal) ?: "RT", phase);
    else
        error_format(error, ERROR_WORKER_FAILED, "exited with status %d %s", result->exit_code, phase);
}

static size_t get_trimmed_size(const char *text, size_t size) {
    while (size > 0 && text[size - 1] == '\n')
        size--;
    return size;
}

static void append_last_output(const WorkerFailure *failure, Error *error) {
    const RunnerOutput *output = &failure->exit->output[STREAM_OUTPUT];
    bool is_omitted = failure->is_confidential || failure->exit->cause == CAUSE_NOT_STARTED;
    size_t size = is_omitted ? 0 : get_trimmed_size(output->data, output->size);
    size_t skipped = size > LAST_OUTPUT_BYTES_MAX ? size - LAST_OUTPUT_BYTES_MAX : 0;

    size_t length = strlen(error->message);
    bool has_period = length > 0 && error->message[length - 1] == '.';
    error_format(error, ERROR_WORKER_FAILED, "The worker %s%s%s%s%.*s", error->message, has_period ? "" : ".",
                 size > 0 ? LAST_OUTPUT_PREFIX : "", skipped > 0 ? "..." : "", (int)(size - skipped),
                 output->data + skipped);
}

/* Covers the common reasons why a correct program answers no request. */
static const char *get_hint(const WorkerFailure *failure) {
    bool lines = failure->channel->lines;
    if (failure->code == -ETIME)
        return "; if it needs longer to start, raise the timeout";
    if (failure->has_answered)
        return "";
    if (failure->code == -EPROTO && lines)
        return "; it must print one line for each request, and anything else to standard error";
    if (failure->code == -ETIMEDOUT && lines)
        return "; it must flush its output after each line";
    if (failure->code == -ENOTCONN && !lines && failure->exit->cause == CAUSE_NONE &&
        failure->exit->exit_code == 0)
        return "; a filter that reads standard input needs WorkerProtocol=lines";
    return "";
}

void worker_error_format(const WorkerFailure *failure, Error *error) {
    char span[UNITS_TEXT_MAX];
    if (failure->code == -ETIME)
        error_format(
            error, ERROR_WORKER_FAILED, "did not read its first request within %s",
            format_timespan(span, worker_channel_get_start_timeout(failure->channel, failure->timeout_usec)));
    else if (failure->code == -ETIMEDOUT)
        error_format(error, ERROR_WORKER_FAILED, "did not answer within %s",
                     format_timespan(span, failure->timeout_usec));
    else if (failure->code == -ENOMEM)
        error_format(error, ERROR_WORKER_FAILED, "sent a reply for which there is no memory");
    else if (failure->code == -EPROTO && failure->is_confidential)
        error_format(error, ERROR_WORKER_FAILED, "broke the protocol");
    else if (worker_error_is_disconnect(failure->code))
        format_exit(failure->exit,
                    failure->code == -ENOTCONN   ? "before it read a request"
                    : failure->has_partial_reply ? "in the middle of its answer"
                                                 : "without answering",
                    error);

    error_format(error, ERROR_WORKER_FAILED, "%s%s", error->message, get_hint(failure));
    append_last_output(failure, error);
}

void worker_error_format_status(int status, const Buffer *reply, Error *error) {
    size_t size = get_trimmed_size(reply->data, reply->size);
    error_format(error, ERROR_WORKER_FAILED, "The worker answered with status %d%s%.*s", status,
                 size > 0 ? ": " : ".", (int)MIN(size, ERROR_MESSAGE_MAX), reply->data);
}
