/* Builds a D-Bus method call. After a step has failed the later ones do nothing, so an operation checks for
 * errors only once, in client_send_call(). */
#pragma once

#include "connection.h"
#include "request.h"

typedef struct Call {
    Connection *connection;
    Request *request;
    sd_bus_message *message;
    int result;
    bool has_error_message; /* connection->error describes `result` */
} Call;

/* These begin a call on the manager, an executor (NULL is the default one) or a task. The result must be
 * passed to client_send_call() or call_abort(). */
Call call_begin_manager(Connection *connection, const char *interface, const char *member);
Call call_begin_executor(Connection *connection, const char *executor, const char *interface,
                         const char *member);
Call call_begin_task(Connection *connection, uint64_t id, const char *interface, const char *member);

/* The same, on the caller's batch `label`. */
Call call_begin_batch(Connection *connection, const char *label, const char *interface, const char *member);

/* Frees a failed call, sets connection->error, and returns the negative errno. */
int call_abort(Call *call);

/* Evaluates `step`, unless an earlier one has failed. CALL_CHECK is for a step that sets
 * connection->error. */
#define CALL_STEP(call, step) ((call)->result < 0 ? (void)0 : call_set_result(call, step, false))
#define CALL_CHECK(call, step) ((call)->result < 0 ? (void)0 : call_set_result(call, step, true))
#define CALL_APPEND(call, ...) CALL_STEP(call, sd_bus_message_append((call)->message, __VA_ARGS__))

static inline void call_set_result(Call *call, int result, bool has_error_message) {
    call->result = result;
    call->has_error_message = has_error_message;
}

/* Fails the call with -EINVAL, naming `description`, if `text` is not a valid D-Bus string. Accepts NULL. */
void call_check_text(Call *call, const char *description, const char *text);

/* Fails the call if the connection cannot pass `count` descriptors. */
void call_check_descriptors(Call *call, size_t count);

/* Appends an entry of an a{sv} whose value is an array of numbers, `size` bytes long. */
void call_append_array_entry(Call *call, const char *name, const char *signature, const void *data,
                             size_t size);

/* Appends the entry States, for a set of EXECUTOR_TASKS_IN(). */
void call_append_states_entry(Call *call, unsigned states);
