/* executorctl kill */
#include <signal.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/units.h"
#include "control.h"
#include "options/option.h"
#include "options/verb.h"
#include "selection/tasks.h"

static int signal_number; /* 0 if none was given */

static int kill_task(ExecutorClient *client, uint64_t id, ExecutorCompletion completion) {
    return executor_client_kill(client, id, signal_number ?: SIGTERM, completion);
}

static int kill_tasks(ExecutorClient *client, char **arguments) {
    _cleanup_(selection_clear) Selection selection = {};
    TaskOperation operation = {kill_task};
    int r = select_tasks(client, arguments, EXECUTOR_TASKS_IN(EXECUTOR_TASK_RUNNING), &selection)
                ?: apply_task_operation(client, &selection, &operation);
    if (r == 0)
        report_count(&selection, "Signalled", operation.count);
    return r;
}

static const char *parse_signal_option(const Option *option, const char *value) {
    const char *name = strncasecmp(value, "SIG", 3) == 0 ? value + 3 : value;
    int64_t number = 0;
    for (int i = 1; i < NSIG; i++)
        if (sigabbrev_np(i) && strcasecmp(sigabbrev_np(i), name) == 0)
            number = i;
    if (number == 0 && parse_integer(value, 1, NSIG - 1, &number) < 0)
        return "a signal such as TERM, SIGUSR1 or 9";
    if (signal_number != 0 && signal_number != number)
        return "the same signal as the earlier one";
    signal_number = (int)number;
    return NULL;
}

const Verb verb_kill = {
    .name = "kill",
    .arguments = "[-SIGNAL] [OPTIONS] [ID...]",
    .summary = "Send a signal to running tasks",
    .examples = "executorctl kill 12\n"
                "executorctl kill -9 12\n"
                "executorctl kill -s STOP --label gz\n",
    .options = {(const Option[]){
                    {'s', "signal", "SIGNAL", parse_signal_option, NULL, "A name or number (default TERM)"},
                    {},
                },
                selection_option_table},
    .maximum_arguments = ARGUMENTS_UNLIMITED,
    .parse_dash_argument = parse_signal_option,
    .run = kill_tasks,
};
