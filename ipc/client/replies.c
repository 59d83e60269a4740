#include "replies.h"

#include <assert.h>
#include <errno.h>
#include <string.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/text.h"
#include "contract/errors.h"
#include "contract/task-state.h"

#define SAME_STATE(name) ((int)EXECUTOR_TASK_##name == (int)TASK_##name)
static_assert(SAME_STATE(WAITING) && SAME_STATE(QUEUED) && SAME_STATE(RUNNING) && SAME_STATE(SUCCEEDED) &&
                  SAME_STATE(FAILED) && SAME_STATE(TIMED_OUT) && SAME_STATE(CANCELLED) &&
                  SAME_STATE(DISCARDED) && SAME_STATE(LOST) && SAME_STATE(STATE_COUNT),
              "the public states are the contract's");

const char *executor_task_state_name(ExecutorTaskState state) {
    return (unsigned)state < TASK_STATE_COUNT ? task_state_names[state] : NULL;
}

int task_state_from_bus(const char *name) {
    int state = text_lookup(task_state_names, TASK_STATE_COUNT, name);
    return state < 0 ? -EBADMSG : state;
}

/* At the end of a message, sd-bus reads nothing and returns 0. */
static int require_value(int r) {
    return r == 0 ? -EBADMSG : r;
}

int read_id(Request *request, sd_bus_message *message) {
    return require_value(sd_bus_message_read_basic(message, 't', &request->reply.id));
}

int read_count(Request *request, sd_bus_message *message) {
    return require_value(sd_bus_message_read_basic(message, 't', &request->reply.count));
}

int read_count32(Request *request, sd_bus_message *message) {
    uint32_t count = 0;
    int r = sd_bus_message_read_basic(message, 'u', &count);
    request->reply.count = count;
    return require_value(r);
}

int read_reached(Request *request, sd_bus_message *message) {
    int reached = 0;
    int r = sd_bus_message_read_basic(message, 'b', &reached);
    request->reply.reached = reached;
    return require_value(r);
}

int read_numbers(sd_bus_message *message, ExecutorNumbers *ret) {
    const void *values;
    size_t size;
    int r = require_value(sd_bus_message_read_array(message, 't', &values, &size));
    if (r >= 0)
        *ret = (ExecutorNumbers){values, size / sizeof(uint64_t)};
    return r;
}

int read_ids(Request *request, sd_bus_message *message) {
    ExecutorNumbers ids = {};
    int r = read_numbers(message, &ids);
    request->reply.ids = ids.values;
    request->reply.count = ids.count;
    return r;
}

int read_batch(Request *request, sd_bus_message *message) {
    const char *refusal = "";
    int r = read_ids(request, message);
    if (r >= 0)
        r = require_value(sd_bus_message_read_basic(message, 's', &refusal));
    request->reply.refusal = *refusal ? error_number_from_bus_name(refusal) : 0;
    return r;
}

int read_outcome(Request *request, sd_bus_message *message) {
    const char *name;
    int r = require_value(sd_bus_message_read(message, "si", &name, &request->reply.code));
    if (r >= 0)
        r = task_state_from_bus(name);
    if (r >= 0)
        request->reply.state = (ExecutorTaskState)r;
    return r;
}

int read_run_outcome(Request *request, sd_bus_message *message) {
    int r = read_id(request, message);
    return r < 0 ? r : read_outcome(request, message);
}

int read_bytes(Request *request, sd_bus_message *message) {
    ExecutorBytes *bytes = &request->reply.bytes;
    return require_value(sd_bus_message_read_array(message, 'y', &bytes->data, &bytes->size));
}

int read_fd(Request *request, sd_bus_message *message) {
    return require_value(sd_bus_message_read_basic(message, 'h', &request->reply.fd));
}

int read_state_counts(sd_bus_message *message, uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]) {
    const char *name;
    uint64_t count;
    int r = require_value(sd_bus_message_enter_container(message, 'a', "{st}"));
    while (r >= 0 && (r = sd_bus_message_read(message, "{st}", &name, &count)) > 0) {
        r = task_state_from_bus(name);
        if (r >= 0)
            counts[r] = count;
    }
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

int read_counts(Request *request, sd_bus_message *message) {
    uint64_t *counts = request_allocate(request, EXECUTOR_TASK_STATE_COUNT * sizeof(uint64_t));
    if (!counts)
        return -ENOMEM;
    int r = read_state_counts(message, counts);
    for (size_t state = 0; state < EXECUTOR_TASK_STATE_COUNT; state++)
        request->reply.count += counts[state];
    request->reply.counts = counts;
    return r;
}

int read_names(Request *request, sd_bus_message *message) {
    _cleanup_(buffer_clear) Buffer names = {};
    const char *name;
    int r = require_value(sd_bus_message_enter_container(message, 'a', "(so)"));
    while (r >= 0 && (r = sd_bus_message_read(message, "(so)", &name, NULL)) > 0) {
        r = nulstr_append(&names, name, strlen(name));
        request->reply.count++;
    }
    if (r < 0)
        return r;
    request->reply.names = request_copy_nulstr(request, names.data, names.size);
    return request->reply.names ? 0 : -ENOMEM;
}
