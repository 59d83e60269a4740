/* executorctl edit */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/strv.h"
#include "command-file.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "format/json.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "options/task-options.h"
#include "options/verb.h"

static const char *directory;
static uint64_t edited_count;

static int get_status(const ExecutorClient *client, int r) {
    return r < 0 ? report_client_error(r, executor_client_error(client)) : r;
}

static int send_edit(ExecutorClient *client, uint64_t id, char *const *argv,
                     const ExecutorTaskOptions *options) {
    int r = executor_client_edit(client, id, argv, options, executor_blocking(NULL));
    edited_count = r == 0;
    return r;
}

static int edit_held_command(ExecutorClient *client, uint64_t id) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_get_task(client, id, executor_blocking(&reply));
    if (r != 0)
        return r;
    char *const *old_argv = reply->tasks->argv;
    if (strv_length(old_argv) == 0)
        return print_error("Task %" PRIu64 " is a request to a warm worker, and has no command.", id);

    _cleanup_free_ char *path = NULL;
    _cleanup_strv_free_ char **argv = NULL;
    r = command_file_create(id, old_argv, &path);
    if (r != 0)
        return r;

    r = command_file_run_editor(path) ?: command_file_read(path, &argv);
    if (r == 0 && strv_equal(argv, old_argv))
        print_message("Task %" PRIu64 " is unchanged.", id);
    else if (r == 0)
        r = get_status(client,
                       CALL_WITH_RECONNECT(client, send_edit(client, id, argv, &(ExecutorTaskOptions){})));
    if (r == 0)
        unlink(path);
    else
        print_message("Task %" PRIu64 " is unchanged. The edited text is in %s.", id, path);
    return r;
}

static int edit_in_editor(ExecutorClient *client, uint64_t id) {
    /* HoldTasks tells whether the task was held before, and Hold why it cannot be held. */
    _cleanup_reply_ ExecutorReply *held = NULL;
    int r =
        executor_client_hold_tasks(client, &(ExecutorTaskFilter){.ids = {&id, 1}}, executor_blocking(&held))
            ?: executor_client_hold(client, id, executor_blocking(NULL));
    if (r != 0)
        return r;

    int status = get_status(client, edit_held_command(client, id));
    if (held->count > 0)
        r = CALL_WITH_RECONNECT(client, executor_client_release(client, id, executor_blocking(NULL)));
    return r ?: status;
}

static int apply_arguments(ExecutorClient *client, char **arguments) {
    uint64_t id;
    if (!parse_task_id(arguments[0], &id))
        return print_usage_error("Invalid task id '%.80s': expected a number from 1.", arguments[0]);

    ExecutorTaskOptions options;
    char **command = arguments + 1;
    int r = editable_options_get(command, &options);
    if (r != 0)
        return r;
    if (!command[0] && !directory && !options.has_priority && !options.has_retries && !options.timeout_usec &&
        !options.environment && !options.exit_type)
        return edit_in_editor(client, id);

    bool is_relative = directory && directory[0] != '/' && !global.connection.host;
    _cleanup_free_ char *absolute_directory = is_relative ? realpath(directory, NULL) : NULL;
    if (is_relative && !absolute_directory)
        return print_error("Invalid --directory value '%s': %s.", directory, strerror(errno));
    options.working_directory = absolute_directory ?: directory;

    _cleanup_strv_free_ char **argv = command[0] ? build_task_command(command) : NULL;
    return send_edit(client, id, argv, &options);
}

static int edit_task(ExecutorClient *client, char **arguments) {
    int r = apply_arguments(client, arguments);
    if (r == 0 && global.json)
        json_print(json_set(json_new_object(), "Count", json_from_uint64(edited_count)));
    return r;
}

const Verb verb_edit = {
    .name = "edit",
    .arguments = "ID [OPTIONS] [-- COMMAND...]",
    .summary = "Change a task that has not started",
    .details = "With only an id, the command opens in $VISUAL or $EDITOR, and the task is held\n"
               "until the editor exits.\n",
    .examples = "executorctl edit 12\n"
                "executorctl edit 12 --timeout 2h --env DEBUG=1\n"
                "executorctl edit 12 -- make -j4 all\n",
    .options = {editable_option_table,
                (const Option[]){
                    {0, "directory", "PATH", parse_text_option, &directory, "The new working directory"},
                    {},
                }},
    .minimum_arguments = 1,
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .may_need_polkit = true,
    .rejects_executor = true,
    .run = edit_task,
};
