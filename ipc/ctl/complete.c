#include "complete.h"

#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/strv.h"
#include "connection/reply.h"
#include "contract/errors.h"
#include "contract/names.h"
#include "contract/paths.h"
#include "contract/settings.h"
#include "contract/task-state.h"
#include "format/allocation.h"
#include "format/values.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "verb-table.h"

#define RECENT_TASKS_MAX 50
#define COMPLETION_TIMEOUT_SEC 2

/* The command line, up to the word to complete. */
typedef struct CommandLine {
    const Verb *verb;
    const Option *pending_option;
    size_t argument_count;
    bool options_ended;
    bool is_remote;
    const char *word;
    int prefix_length; /* bytes of `word` that every candidate repeats: "--state=queued," */
} CommandLine;

static void print_candidate(const CommandLine *line, const char *text, const char *suffix,
                            const char *description) {
    const char *typed = line->word + line->prefix_length;
    if (strncmp(text, typed, strlen(typed)) == 0)
        printf("%.*s%s%s%s%s\n", line->prefix_length, line->word, text, suffix, description ? "\t" : "",
               description ?: "");
}

static void set_prefix_end(CommandLine *line, const char *separator) {
    if (separator)
        line->prefix_length = (int)(separator + 1 - line->word);
}

/* Candidates from the service */

static ExecutorClient *connect_if_running(const CommandLine *line) {
    ExecutorClient *client;
    check_oom(executor_client_new(&global.connection, &client));
    return line->is_remote || executor_client_reconnect(client, 0) < 0 ? executor_client_free(client)
                                                                       : client;
}

DEFINE_CLEANUP(ExecutorClient *, executor_client_free)

static void complete_configured_executors(const CommandLine *line) {
    print_candidate(line, DEFAULT_EXECUTOR, "", NULL);
    _cleanup_free_ char *directory = NULL;
    _cleanup_(globfree) glob_t files = {};
    if (directory_get_path(DIRECTORY_CONFIG, global.connection.system, &directory) < 0 ||
        chdir(directory) < 0 || glob("executors.d/*.conf", 0, NULL, &files) != 0)
        return;
    STRV_FOREACH(path, files.gl_pathv) {
        char *name = strchr(*path, '/') + 1;
        name[strlen(name) - strlen(".conf")] = '\0';
        if (executor_name_check(name, &(Error){}) >= 0 && strcmp(name, DEFAULT_EXECUTOR) != 0)
            print_candidate(line, name, "", NULL);
    }
}

static void complete_executors(const CommandLine *line) {
    _cleanup_(executor_client_freep) ExecutorClient *client = connect_if_running(line);
    _cleanup_reply_ ExecutorReply *reply = NULL;
    if (client && executor_client_list_executors(client, executor_blocking(&reply)) == 0)
        for (size_t i = 0; i < reply->count; i++)
            print_candidate(line, reply->names[i], "", NULL);
    else if (!line->is_remote)
        complete_configured_executors(line);
}

static void complete_recent_tasks(const CommandLine *line) {
    _cleanup_(executor_client_freep) ExecutorClient *client = connect_if_running(line);
    _cleanup_reply_ ExecutorReply *reply = NULL;
    ExecutorTaskFilter filter = {.reverse = true, .limit = RECENT_TASKS_MAX};
    if (!client || executor_client_list_tasks(client, &filter, executor_blocking(&reply)) < 0)
        return;
    for (const ExecutorTaskInfo *task = reply->tasks; task < reply->tasks + reply->count; task++) {
        _cleanup_free_ char *command = format_command(task->argv);
        char id[24];
        snprintf(id, sizeof(id), "%" PRIu64, task->id);
        print_candidate(line, id, "", command);
    }
}

/* Prints the newest first, and omits labels that need shell quoting. */
static void complete_labels(const CommandLine *line) {
    _cleanup_(executor_client_freep) ExecutorClient *client = connect_if_running(line);
    _cleanup_reply_ ExecutorReply *reply = NULL;
    if (!client || executor_client_list_batches(client, executor_blocking(&reply)) < 0)
        return;
    for (size_t i = reply->count; i-- > 0;) {
        _cleanup_free_ char *quoted = format_command((char *[]){(char *)reply->batches[i].label, NULL});
        if (strcmp(quoted, reply->batches[i].label) == 0)
            print_candidate(line, quoted, "", NULL);
    }
}

/* Fixed candidates */

static void complete_keys(const CommandLine *line, const char *suffix) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        print_candidate(line, setting_table[id].key, suffix, NULL);
}

static void complete_settings(CommandLine *line) {
    const char *equals = strchr(line->word, '=');
    if (!equals) {
        complete_keys(line, "=");
        return;
    }
    _cleanup_free_ char *key = check_alloc(strndup(line->word, (size_t)(equals - line->word)));
    int id = setting_from_key(key, &(Error){});
    if (id < 0)
        return;
    set_prefix_end(line, equals);
    static const char *const booleans[] = {"yes", "no", NULL};
    const SettingInfo *info = &setting_table[id];
    for (const char *const *choice = info->type == SETTING_TYPE_BOOLEAN ? booleans : info->choices;
         choice && *choice; choice++)
        print_candidate(line, *choice, "", NULL);
}

static void complete_values(CommandLine *line, const Option *option) {
    const char *value = option->value;
    if (strstr(value, ",..."))
        set_prefix_end(line, strrchr(line->word, ','));

    if (strcmp(value, "NAME") == 0)
        complete_executors(line);
    else if (strcmp(value, "FILE") == 0 || strcmp(value, "[=PATH]") == 0)
        puts(":files");
    else if (strcmp(option->name, "exit-type") == 0)
        for (int type = 0; type < EXIT_TYPE_COUNT; type++)
            print_candidate(line, exit_type_names[type], "", NULL);
    else if (strcmp(value, "KEY,...") == 0)
        complete_keys(line, "");
    else if (strcmp(value, "ID,...") == 0)
        complete_recent_tasks(line);
    else if (strcmp(value, "LABEL") == 0 || strcmp(option->name, "label") == 0)
        complete_labels(line);
    else if (strcmp(value, "STATE,...") == 0)
        for (int state = 0; state < TASK_STATE_COUNT; state++)
            print_candidate(line, task_state_names[state], "", NULL);
    else if (strcmp(value, "SIGNAL") == 0)
        for (int number = 1; number < NSIG && sigabbrev_np(number); number++)
            print_candidate(line, sigabbrev_np(number), "", NULL);
}

/* The kinds of argument are derived from the synopsis in `verb->arguments`. */
static void complete_arguments(CommandLine *line) {
    const char *synopsis = line->verb->arguments ?: "";
    if (line->argument_count >= line->verb->maximum_arguments)
        return;
    if (line->argument_count == 0 && strstr(synopsis, "NAME") && !line->verb->creates_executor)
        complete_executors(line);
    if (strstr(synopsis, "LABEL"))
        complete_labels(line);
    if (strstr(synopsis, "KEY=VALUE") && (line->argument_count > 0 || strstr(synopsis, "[NAME]")))
        complete_settings(line);
    if (strstr(synopsis, "ID") && (*line->word || !strstr(synopsis, "NAME")))
        complete_recent_tasks(line);
}

/* Options */

/* Index 0 is the global table, and the verb's tables follow. Returns NULL past the last. */
static const Option *get_option_table(const CommandLine *line, size_t index) {
    if (index == 0)
        return global_option_table;
    return line->verb && index <= OPTION_TABLES_MAX ? line->verb->options[index - 1] : NULL;
}

static void complete_options(const CommandLine *line) {
    for (size_t i = 0; get_option_table(line, i); i++)
        for (const Option *option = get_option_table(line, i); option->name; option++) {
            char name[64];
            snprintf(name, sizeof(name), "--%s", option->name);
            if (option->help)
                print_candidate(line, name, "", option->help);
        }
}

/* Looks up by `letter`, or if that is 0 by the name in `text` up to any "=". */
static const Option *find_option(const CommandLine *line, char letter, const char *text) {
    size_t length = strcspn(text, "=");
    for (size_t i = 0; get_option_table(line, i); i++)
        for (const Option *option = get_option_table(line, i); option->name; option++)
            if (letter ? option->letter == letter
                       : strlen(option->name) == length && strncmp(option->name, text, length) == 0)
                return option;
    return NULL;
}

static void read_option(CommandLine *line, const char *word) {
    const Option *option = NULL;
    bool has_value = strchr(word, '=');
    if (word[1] == '-')
        option = find_option(line, 0, word + 2);
    else
        for (const char *letter = word + 1; *letter && !(option && option->value); letter++) {
            option = find_option(line, *letter, "");
            has_value = letter[1];
        }
    if (!option)
        return;
    line->pending_option = option_requires_value(option) && !has_value ? option : NULL;
    if (option->target == &global.connection.system)
        global.connection.system = true;
    if (option->target == &global.connection.host || option->target == &global.connection.address)
        line->is_remote = true;
}

static bool is_option(const CommandLine *line, const char *word) {
    return word[0] == '-' && !line->options_ended;
}

static bool starts_command(const CommandLine *line, const char *word) {
    return line->verb && line->verb->takes_command && !line->pending_option && !is_option(line, word);
}

static void read_word(CommandLine *line, const char *word) {
    if (TAKE_PTR(line->pending_option))
        return;
    if (is_option(line, word) && strcmp(word, "--") == 0)
        line->options_ended = line->verb;
    else if (is_option(line, word))
        read_option(line, word);
    else if (line->verb)
        line->argument_count++;
    else
        line->verb = find_verb(word);
}

static void complete_word(CommandLine *line) {
    const char *word = line->word, *equals = strchr(word, '=');
    if (line->pending_option) {
        complete_values(line, line->pending_option);
    } else if (is_option(line, word) && equals) {
        const Option *option = find_option(line, 0, word + 2);
        set_prefix_end(line, equals);
        if (option && option->value)
            complete_values(line, option);
    } else if (is_option(line, word)) {
        complete_options(line);
    } else if (line->verb) {
        complete_arguments(line);
    } else {
        for (const VerbEntry *entry = verb_table; entry->verb; entry++)
            print_candidate(line, entry->verb->name, "", entry->verb->summary);
    }
}

/* Exits after COMPLETION_TIMEOUT_SEC, so that an unresponsive daemon does not block the shell. */
static void on_alarm(int number) {
    _exit(0);
}

int print_completions(char **words) {
    signal(SIGALRM, on_alarm);
    alarm(COMPLETION_TIMEOUT_SEC);
    CommandLine line = {.word = ""};
    for (size_t i = 0; words[i]; i++) {
        if (starts_command(&line, words[i])) {
            printf(":command %zu\n", i + 1);
            return 0;
        }
        if (words[i + 1])
            read_word(&line, words[i]);
        else
            line.word = words[i];
    }
    complete_word(&line);
    return 0;
}
