#include "task-options.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/io.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "compatibility-hints.h"
#include "contract/names.h"
#include "contract/task-state.h"
#include "descriptors.h"
#include "environment.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "global-options.h"
#include "option.h"

static ExecutorTaskOptions parsed_options = {.block_usec = EXECUTOR_CLIENT_FOREVER};
static Buffer after, after_any, after_failure, input, inherited_fds;
static char **explicit_environment, **inherited_environment;
static const char *input_path, *input_text;
static bool shell, no_context_check;
static const char *shell_path; /* of --shell=PATH */

/* The service sets these variables for each task. Inherited values describe the caller's own task. */
static bool is_task_variable(const char *entry) {
    return environment_entry_has_name(entry, "EXECUTOR_NAME") ||
           environment_entry_has_name(entry, "EXECUTOR_SLOT") ||
           environment_entry_has_name(entry, "EXECUTOR_TASK_ID");
}

static const char *parse_environment_option(const Option *option, const char *value) {
    if (value[0] == '=' || !strchr(value, '='))
        return "NAME=VALUE";
    if (is_task_variable(value))
        return "a name other than EXECUTOR_NAME, EXECUTOR_SLOT and EXECUTOR_TASK_ID, which the service sets";
    environment_put(&explicit_environment, value);
    return NULL;
}

static const char *parse_exit_type_option(const Option *option, const char *value) {
    return text_lookup(exit_type_names, EXIT_TYPE_COUNT, value) < 0 ? "session or main"
                                                                    : parse_text_option(option, value);
}

static const char *parse_priority_option(const Option *option, const char *value) {
    parsed_options.has_priority = true;
    return parse_integer_option(option, value);
}

static const char *parse_retries_option(const Option *option, const char *value) {
    parsed_options.has_retries = true;
    return parse_count_option(option, value);
}

/* The library reads timeout_usec 0 as unset. */
static const char *parse_timeout_option(const Option *option, const char *value) {
    const char *expected = parse_timespan_option(option, value);
    parsed_options.timeout_usec = parsed_options.timeout_usec ?: EXECUTOR_CLIENT_FOREVER;
    return expected;
}

static const char *parse_block_option(const Option *option, const char *value) {
    const char *expected = parse_timespan_option(option, value);
    parsed_options.block_usec = parsed_options.block_usec ?: 1;
    return expected;
}

/* Rejects an empty `value`, so that an unset shell variable does not disable deduplication. */
static const char *parse_unique_option(const Option *option, const char *value) {
    return *value ? parse_text_option(option, value) : "a non-empty key";
}

static const char *parse_after_label_option(const Option *option, const char *value) {
    return *value ? parse_text_option(option, value) : "a non-empty label";
}

static const char *parse_shell_option(const Option *option, const char *value) {
    shell = true;
    shell_path = value;
    return value && !*value ? "the path of a shell" : NULL;
}

/* clang-format off */
#define PRIORITY_AND_TIMEOUT_OPTIONS \
    {'p', "priority", "N", parse_priority_option, &parsed_options.priority, \
     "Higher runs first (default 0)"}, \
    {'t', "timeout", "SPAN", parse_timeout_option, &parsed_options.timeout_usec, \
     "End each attempt after this long"}
#define ATTEMPT_OPTIONS \
    {0, "retries", "N", parse_retries_option, &parsed_options.retries, \
     "Try again after a failure, with back-off"}, \
    {0, "shell", "[=PATH]", parse_shell_option, NULL, \
     "Run the arguments as a line of your bash, else /bin/sh"}, \
    {0, "env", "NAME=VALUE", parse_environment_option, NULL, \
     "Set a variable, over yours and the executor's", .is_repeatable = true}, \
    {0, "exit-type", "TYPE", parse_exit_type_option, &parsed_options.exit_type, \
     "End with the last process (session) or the command (main)"}
#define SCHEDULING_OPTIONS \
    PRIORITY_AND_TIMEOUT_OPTIONS, \
    {0, "block", "SPAN", parse_block_option, &parsed_options.block_usec, \
     "How long the block policy waits for capacity"}
/* clang-format on */

const Option scheduling_option_table[] = {SCHEDULING_OPTIONS, {}};

const Option editable_option_table[] = {PRIORITY_AND_TIMEOUT_OPTIONS, ATTEMPT_OPTIONS, {}};

const Option task_option_table[] = {
    {'l', "label", "TEXT", parse_text_option, &parsed_options.label, "A name to select the task by later"},
    SCHEDULING_OPTIONS,
    {0, "delay", "SPAN", parse_timespan_option, &parsed_options.delay_usec, "Wait this long before queueing"},
    {0, "after", "ID,...", parse_ids_option, &after, "Run only once these tasks have succeeded",
     .is_repeatable = true},
    {0, "after-any", "ID,...", parse_ids_option, &after_any, "Run only once these have ended, in any state",
     .is_repeatable = true},
    {0, "after-failure", "ID,...", parse_ids_option, &after_failure, "Run only if these end without success",
     .is_repeatable = true},
    {0, "after-label", "TEXT", parse_after_label_option, &parsed_options.after_label,
     "Run only once all of this batch has succeeded"},
    {0, "hold", NULL, parse_flag_option, &parsed_options.held, "Wait for `executorctl release`"},
    ATTEMPT_OPTIONS,
    {0, "no-context-check", NULL, parse_flag_option, &no_context_check,
     "Accept other namespaces or groups than yours"},
    {},
};

const Option single_task_option_table[] = {
    {0, "unique", "KEY", parse_unique_option, &parsed_options.unique_key,
     "Skip while a task with this key is unfinished"},
    {0, "input", "FILE", parse_text_option, &input_path,
     "Store FILE (- for standard input) as standard input"},
    {0, "input-text", "TEXT", parse_text_option, &input_text, "Store TEXT as standard input"},
    {0, "separate-stderr", NULL, parse_flag_option, &parsed_options.separate_stderr,
     "Store standard error separately"},
    {},
};

static int read_input(void) {
    _cleanup_close_ int fd = strcmp(input_path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                                          : open(input_path, O_RDONLY | O_CLOEXEC);
    int r = fd < 0 ? -errno : read_to_end(fd, PAYLOAD_BYTES_MAX, &input);
    if (r == -EFBIG)
        return print_error("--input takes at most %u MiB. Let the command open the file itself.",
                           PAYLOAD_BYTES_MAX >> 20);
    if (r < 0)
        return print_error("--input: cannot read '%s': %s. For the text itself, use --input-text.",
                           input_path, strerror(-r));
    parsed_options.input = (ExecutorBytes){input.data ?: "", input.size};
    return 0;
}

static int capture_process_context(void) {
    inherited_environment = check_alloc(calloc(strv_length(environ) + 1, sizeof(char *)));
    char **end = inherited_environment;
    STRV_FOREACH(entry, environ)
        if (!is_task_variable(*entry))
            *end++ = *entry;
    parsed_options.inherited_environment = inherited_environment;
    parsed_options.inherit_attributes = true;
    parsed_options.check_context = !no_context_check;
    parsed_options.has_umask = true;
    parsed_options.umask = umask(0);
    umask(parsed_options.umask);
    parsed_options.working_directory = getcwd(NULL, 0);
    if (!parsed_options.working_directory)
        return print_error("The task cannot start in the current directory: %s. Change to another.",
                           strerror(errno));
    return 0;
}

static ExecutorNumbers get_ids(const Buffer *ids) {
    return (ExecutorNumbers){(const void *)ids->data, ids->size / sizeof(uint64_t)};
}

static int get_options(char *const *command, ExecutorTaskOptions *ret) {
    /* With --host, the option Environment would replace the remote login environment. */
    if (explicit_environment && global.connection.host)
        return print_usage_error(
            "--env cannot be combined with --host. Start the command with `env NAME=VALUE`.");
    parsed_options.environment = explicit_environment;
    if (input_path && input_text)
        return print_usage_error("Give --input or --input-text, not both.");
    if (input_text)
        parsed_options.input = (ExecutorBytes){input_text, strlen(input_text)};
    parsed_options.after = get_ids(&after);
    parsed_options.after_any = get_ids(&after_any);
    parsed_options.after_failure = get_ids(&after_failure);

    int r = check_command(command, shell);
    if (r == 0 && input_path)
        r = read_input();
    if (r == 0 && !global.connection.host)
        r = capture_process_context();
    if (r == 0)
        *ret = parsed_options;
    return r;
}

int task_options_get(char *const *command, ExecutorTaskOptions *ret) {
    int r = descriptors_reject_paths(command) ?: descriptors_reject_paths(explicit_environment);
    return r ?: get_options(command, ret);
}

int task_options_get_with_descriptors(char *const *command, ExecutorTaskOptions *ret) {
    int r = descriptors_list_inherited(&inherited_fds);
    parsed_options.inherited_fds = (const void *)inherited_fds.data;
    parsed_options.n_inherited_fds = inherited_fds.size / sizeof(int);
    return r ?: get_options(command, ret);
}

int editable_options_get(char *const *command, ExecutorTaskOptions *ret) {
    if (shell && !command[0])
        return print_usage_error("--shell needs a command after --.");
    *ret = parsed_options;
    ret->block_usec = 0;
    ret->environment = explicit_environment;
    int r = descriptors_reject_paths(command) ?: descriptors_reject_paths(explicit_environment);
    return r != 0 || !command[0] ? r : check_command(command, shell);
}

int32_t task_options_get_priority(void) {
    return parsed_options.priority;
}

bool task_options_has_context_check(void) {
    return parsed_options.check_context;
}

ExecutorTaskOptions scheduling_options_get(void) {
    return parsed_options;
}

const char *task_options_get_shell(void) {
    if (!shell || shell_path)
        return shell_path;
    const char *login_shell = getenv("SHELL") ?: "";
    if (strcmp(basename(login_shell), "bash") != 0)
        return "/bin/sh";

    /* If `login_shell` is remote or not executable, the task's PATH resolves bash; /bin/sh would misparse the
     * line. */
    return global.connection.host || access(login_shell, X_OK) < 0 ? "bash" : login_shell;
}

void task_options_imply_shell(void) {
    shell = true;
}

bool task_options_has_shell_path(void) {
    return shell_path;
}

char **build_task_command(char *const *argv) {
    _cleanup_(buffer_clear) Buffer line = {};
    if (shell)
        STRV_FOREACH(argument, argv)
            check_oom(buffer_printf(&line, "%s%s", argument == argv ? "" : " ", *argument));

    char **command = NULL;
    check_oom(strv_copy(
        line.data ? (char *[]){(char *)task_options_get_shell(), "-c", line.data, NULL} : argv, &command));
    return command;
}

int report_rejection(const ExecutorTaskOptions *options, const ExecutorReply *reply) {
    if (reply->error != -EBUSY || !options->unique_key)
        return report_client_error(reply->error, reply->message);
    print_message("Skipped: %s", reply->message);
    return EXIT_TEMPORARY_FAILURE;
}
