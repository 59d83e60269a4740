#include "task-options.h"

#include <string.h>

#include "basic/clock.h"
#include "basic/strv.h"
#include "contract/caller-context.h"
#include "contract/process-attributes.h"
#include "wire/wire.h"

size_t strv_get_byte_size(char *const *strv, size_t overhead) {
    size_t size = 0;
    STRV_FOREACH(string, strv)
        size += strlen(*string) + overhead;
    return size;
}

/* The daemon has the same limits, but a bus disconnects the sender of a message that is far over them. */
void call_check_size(Call *call, const char *description, size_t size, size_t limit) {
    if (size > limit)
        CALL_CHECK(call, connection_fail(call->connection, ENOBUFS, "%s has %zu bytes; the limit is %zu.",
                                         description, size, limit));
}

void call_append_strv(Call *call, char *const *strv) {
    CALL_STEP(call, sd_bus_message_open_container(call->message, 'a', "ay"));
    STRV_FOREACH(string, strv)
        CALL_STEP(call, sd_bus_message_append_array(call->message, 'y', *string, strlen(*string)));
    CALL_STEP(call, sd_bus_message_close_container(call->message));
}

void call_append_strv_option(Call *call, const char *name, const char *description, char *const *strv) {
    call_check_size(call, description, strv_get_byte_size(strv, 1), NULSTR_BYTES_MAX);
    CALL_STEP(call, wire_open_entry(call->message, name, "aay"));
    call_append_strv(call, strv);
    CALL_STEP(call, wire_close_entry(call->message));
}

/* Appends the nulstr that `capture` produces. */
static void append_captured_option(Call *call, const char *name, int (*capture)(Buffer *nulstr)) {
    _cleanup_(buffer_clear) Buffer nulstr = {};
    CALL_STEP(call, capture(&nulstr));
    CALL_STEP(call, wire_open_entry(call->message, name, "as"));
    CALL_STEP(call, sd_bus_message_open_container(call->message, 'a', "s"));
    for (const char *string = NULL; (string = nulstr_next(&nulstr, string));)
        CALL_STEP(call, sd_bus_message_append_basic(call->message, 's', string));
    CALL_STEP(call, sd_bus_message_close_container(call->message));
    CALL_STEP(call, wire_close_entry(call->message));
}

static void append_text_option(Call *call, const char *name, const char *description, const char *text) {
    call_check_text(call, description, text);
    if (text)
        CALL_APPEND(call, "{sv}", name, "s", text);
}

static void append_ids_option(Call *call, const char *name, ExecutorNumbers ids) {
    if (ids.count > 0)
        call_append_array_entry(call, name, "at", ids.values, ids.count * sizeof(uint64_t));
}

static void append_scheduling_options(Call *call, const ExecutorTaskOptions *options) {
    if (options->priority != 0 || options->has_priority)
        CALL_APPEND(call, "{sv}", "Priority", "i", options->priority);
    if (options->timeout_usec != 0)
        CALL_APPEND(call, "{sv}", "TimeoutUSec", "t",
                    options->timeout_usec == USEC_INFINITY ? 0 : options->timeout_usec);
    if (options->block_usec != 0)
        CALL_APPEND(call, "{sv}", "BlockUSec", "t", options->block_usec);
}

void call_append_call_options(Call *call, const ExecutorTaskOptions *options) {
    CALL_STEP(call, sd_bus_message_open_container(call->message, 'a', "{sv}"));
    append_scheduling_options(call, options);
    CALL_STEP(call, sd_bus_message_close_container(call->message));
}

static void append_process_options(Call *call, const ExecutorTaskOptions *options) {
    if (options->environment)
        call_append_strv_option(call, "Environment", "The environment", options->environment);
    if (options->inherited_environment)
        call_append_strv_option(call, "InheritedEnvironment", "The inherited environment",
                                options->inherited_environment);
    if (options->inherit_attributes)
        append_captured_option(call, "ProcessAttributes", process_attributes_capture);
    if (options->check_context)
        append_captured_option(call, "CallerContext", caller_context_capture);
    if (options->working_directory)
        call_append_array_entry(call, "WorkingDirectory", "ay", options->working_directory,
                                strlen(options->working_directory));
    if (options->has_umask)
        CALL_APPEND(call, "{sv}", "UMask", "u", (uint32_t)options->umask);
    call_check_size(call, "The input", options->input.size, PAYLOAD_BYTES_MAX);
    if (options->input.data)
        call_append_array_entry(call, "Input", "ay", options->input.data, options->input.size);
    if (options->separate_stderr)
        CALL_APPEND(call, "{sv}", "SeparateStderr", "b", true);
    append_text_option(call, "ExitType", "exit type", options->exit_type);
    append_text_option(call, "InputMode", "input mode", options->input_mode);
    if (options->output_limit != 0)
        CALL_APPEND(call, "{sv}", "OutputLimit", "t", options->output_limit);
}

void call_append_task_options(Call *call, const ExecutorTaskOptions *options) {
    append_scheduling_options(call, options);
    append_process_options(call, options);
    append_text_option(call, "Label", "label", options->label);
    append_text_option(call, "UniqueKey", "unique key", options->unique_key);
    if (options->delay_usec != 0)
        CALL_APPEND(call, "{sv}", "DelayUSec", "t", options->delay_usec);
    append_ids_option(call, "After", options->after);
    append_ids_option(call, "AfterAny", options->after_any);
    append_ids_option(call, "AfterFailure", options->after_failure);
    append_text_option(call, "AfterLabel", "label", options->after_label);
    if (options->held)
        CALL_APPEND(call, "{sv}", "Held", "b", true);
    if (options->retries != 0 || options->has_retries)
        CALL_APPEND(call, "{sv}", "Retries", "u", options->retries);
    if (options->halt_group != 0)
        CALL_APPEND(call, "{sv}", "HaltGroup", "t", options->halt_group);
}

void call_append_descriptors(Call *call, const ExecutorTaskOptions *options) {
    static const char *const streams[] = {"Stdin", "Stdout", "Stderr"};
    size_t count = options->n_inherited_fds;
    for (size_t i = 0; options->fds && i < ELEMENTSOF(streams); i++)
        count += options->fds[i] >= 0;
    call_check_descriptors(call, count);

    for (size_t i = 0; options->fds && i < ELEMENTSOF(streams); i++)
        if (options->fds[i] >= 0)
            CALL_APPEND(call, "{sv}", streams[i], "h", options->fds[i]);
    if (options->n_inherited_fds == 0)
        return;

    CALL_STEP(call, wire_open_entry(call->message, "Descriptors", "a{uh}"));
    CALL_STEP(call, sd_bus_message_open_container(call->message, 'a', "{uh}"));
    for (size_t i = 0; i < options->n_inherited_fds; i++)
        CALL_APPEND(call, "{uh}", (uint32_t)options->inherited_fds[i], options->inherited_fds[i]);
    CALL_STEP(call, sd_bus_message_close_container(call->message));
    CALL_STEP(call, wire_close_entry(call->message));
}
