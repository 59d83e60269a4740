/* executorctl submit */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/strv.h"
#include "connection/linger.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "contract/settings.h"
#include "contract/task-state.h"
#include "format/json-records.h"
#include "format/json.h"
#include "format/messages.h"
#include "options/descriptors.h"
#include "options/global-options.h"
#include "options/task-options.h"
#include "options/verb.h"

typedef struct Submission {
    const ExecutorTaskOptions *options;
    int status;
    uint64_t id;
    bool may_discard;
} Submission;

static void on_submitted(const ExecutorReply *reply, void *userdata) {
    Submission *submission = userdata;
    submission->id = reply->id;
    if (reply->error == -ECONNRESET)
        submission->status =
            print_error("%s The task may have been stored: look for it with `executorctl tasks` "
                        "before you submit it again.",
                        reply->message);
    else if (reply->error < 0)
        submission->status = report_rejection(submission->options, reply);
    else if (reply->ran_here)
        submission->status = reply->code;

    if (reply->ran_here && global.json)
        json_print(json_from_result(0, reply->state, reply->code));
}

static void on_policy(const ExecutorReply *reply, void *userdata) {
    Submission *submission = userdata;
    submission->may_discard = reply->error < 0 || reply->setting->number != POLICY_ABORT;
}

static void on_running_here(pid_t pid, void *userdata) {
    static bool has_printed;
    if (pid > 0 && !TAKE(has_printed, true))
        print_message(
            "The executor is full and its policy is caller-runs, so the command runs here, without an id.");
}

static int report_stored(ExecutorClient *client, const Submission *submission) {
    if (global.json)
        json_print(json_set(json_new_object(), "Id", json_from_uint64(submission->id)));
    else
        printf("%" PRIu64 "\n", submission->id);

    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = submission->may_discard
                ? CALL_WITH_RECONNECT(
                      client, executor_client_wait(client, submission->id, 0, executor_blocking(&reply)))
                : 0;
    if (r == 0 && reply && reply->state == EXECUTOR_TASK_DISCARDED) {
        print_message("Task %" PRIu64
                      " was discarded: the executor is full. Later, `executorctl retry %" PRIu64 "` runs it.",
                      submission->id, submission->id);
        return EXIT_TEMPORARY_FAILURE;
    }
    print_linger_hint(client);
    return r == -ESRCH ? 0 : r;
}

static int submit_task(ExecutorClient *client, char **arguments) {
    ExecutorTaskOptions options;
    int r = task_options_get(arguments, &options);
    if (r != 0)
        return r;
    if (!arguments[0] && !options.input.data)
        return print_usage_error("Give a command, or with --input a request for a warm worker.");
    if (!arguments[0] &&
        (task_options_get_shell() || options.environment || options.exit_type || options.separate_stderr))
        return print_usage_error(
            "--shell, --env, --exit-type and --separate-stderr apply to a command, not to a "
            "request for a warm worker.");
    if (!arguments[0])
        options.check_context = false; /* A warm worker always has the executor's context. */
    if (!options.input.data)
        options.input_mode = input_mode_names[descriptors_get_input_mode()];
    options.on_running_here = on_running_here;
    options.fds = (const int[]){-1, global.json ? STDERR_FILENO : -1, -1};

    r = service_connect(client);
    if (r != 0)
        return r;
    _cleanup_strv_free_ char **command = build_task_command(arguments);
    Submission submission = {.options = &options, .may_discard = true};
    r = CALL_WITH_RECONNECT(client, executor_client_submit(client, global.executor, command, &options,
                                                           executor_async(on_submitted, &submission)));
    if (r != 0)
        return r;

    /* This call overlaps the store's write, and with POLICY_ABORT saves the later check for a discarded task.
     */
    executor_client_get_setting(client, global.executor, "RejectionPolicy",
                                executor_async(on_policy, &submission));
    executor_client_drain(client, 0);
    return submission.id == 0 ? submission.status : report_stored(client, &submission);
}

const Verb verb_submit = {
    .name = "submit",
    .arguments = "[OPTIONS] [--] COMMAND...",
    .summary = "Queue a command and print its id",
    .details = "The task is on disk when this returns. It gets your directory, environment,\n"
               "umask, limits, nice value and affinity, and with --input - your standard input.\n"
               "The exit status is 75 if it is rejected, skipped or discarded.\n",
    .examples = "executorctl submit ffmpeg -i talk.mov talk.webm\n"
                "executorctl submit -e builds --retries 2 --timeout 1h make check\n"
                "executorctl submit --after 12 --shell 'sort a.txt | uniq >b.txt'\n"
                "executorctl submit --unique backup restic backup ~\n",
    .options = {task_option_table, single_task_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .takes_command = true,
    .connects_itself = true,
    .run = submit_task,
};
