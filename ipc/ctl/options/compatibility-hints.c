#include "compatibility-hints.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "basic/strv.h"
#include "format/messages.h"
#include "map-hints.h"
#include "option.h"
#include "pattern.h"

typedef struct CompatibilityHint {
    const char *verb; /* or "" for any */
    const char *argument;
    const char *text;
} CompatibilityHint;

static const CompatibilityHint verb_hints[] = {
    {"", "add", "`submit` queues a command"},
    {"", "exec", "`run` runs a command in place"},
    {"", "log", "`logs` prints a task's output"},
    {"", "follow", "`logs -f` follows a task's output"},
    {"", "restart", "`retry` runs a task again"},
    {"", "stop", "`cancel` ends tasks, and `shutdown` an executor"},
    {"", "rm", "`cancel` ends tasks, `clean` deletes them, and `remove` an executor"},
    {"", "reset", "`cancel -e NAME` ends an executor's tasks, and `clean -e NAME` deletes them"},
    {"", "switch", "`promote` moves a task to the front"},
    {"", "ls", "`tasks` lists tasks, and `list` executors"},
    {"", "group", "`create` makes an executor, and `list` lists them"},
    {"", "parallel", "`set CorePoolSize=N` runs N at a time"},
    {"", "version", "--version shows the version"},
    {},
};

static const CompatibilityHint option_hints[] = {
    {"", "-g", "-e NAME picks the executor"},
    {"", "--group", "-e NAME picks the executor"},
    {"", "--retry", "the option of tasks is --retries N"},
    {"", "--all", "-e NAME or --state selects many tasks at once"},
    {"submit", "-L", "--label gives a label"},
    {"run", "-L", "--label gives a label"},
    {"submit", "-a", "--after waits for other tasks"},
    {"submit", "-D", "--after waits for other tasks"},
    {"submit", "-c", "--shell takes a line for the shell"},
    {"run", "-c", "--shell takes a line for the shell"},
    {"map", "--unique", "only `submit` and `run` take it"},
    {},
};

static const CompatibilityHint task_verb_hints[] = {
    {"show", "", "status"},
    {"pause", "", "kill -STOP"},
    {"resume", "", "kill -CONT"},
    {"start", "", "promote"},
    {"remove", "", "cancel"},
    {"shutdown", "", "cancel"},
    {},
};

static const char *find_hint(const CompatibilityHint *table, const char *verb, const char *argument) {
    for (const CompatibilityHint *hint = table; hint->verb; hint++)
        if ((!*hint->verb || strcmp(hint->verb, verb) == 0) && strcmp(hint->argument, argument) == 0)
            return hint->text;
    return NULL;
}

int reject_unknown_verb(const char *argument) {
    const char *text = find_hint(verb_hints, "", argument);
    return print_usage_error("Unknown verb '%.80s'%s%s.", argument, text ? "; " : "", text ?: "");
}

static bool is_map(const char *verb) {
    return verb && strcmp(verb, "map") == 0;
}

int check_foreign_option(const char *verb, char *const *argv) {
    const char *text = is_map(verb) && argv[0] ? map_hints_find_conflict(argv[0], argv[1] ?: "") : NULL;
    return text ? print_usage_error("%.80s: %s.", argv[0], text) : 0;
}

int reject_unknown_option(const char *verb, const char *argument) {
    const char *text = !verb          ? "a verb's own options go after it"
                       : is_map(verb) ? map_hints_find_unknown(argument)
                                      : NULL;
    text = text ?: find_hint(option_hints, verb, argument);
    return print_usage_error("Unknown option %.80s%s%s.", argument, text ? "; " : "", text ?: "");
}

/* A `program` with a slash before its first special character is a path, which may contain any character. */
static bool looks_like_shell_line(const char *program) {
    size_t length = strcspn(program, " \t\n|;<>=");
    return program[length] && !memchr(program, '/', length);
}

static bool is_executable_file(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

bool is_shell_line(const char *program) {
    size_t length = strcspn(program, " \t\n|;<>");
    char first_word[PATH_MAX];
    snprintf(first_word, sizeof(first_word), "%.*s", (int)length, program);
    return looks_like_shell_line(program) ||
           (program[length] && is_executable_file(first_word) && !is_executable_file(program));
}

int check_command(char *const *argv, bool shell) {
    if (!argv[0])
        return 0;
    if (parse_task_id(argv[0], &(uint64_t){0}))
        return print_usage_error(
            "The command starts with the number %s. --after takes ids with commas, and --unique "
            "a key; for a program of that name, give its path.",
            argv[0]);
    if (!shell && looks_like_shell_line(argv[0]))
        print_message("Note: '%.80s' is taken as the name of a program. A line for the shell needs --shell.",
                      argv[0]);
    return 0;
}

/* GNU parallel passes its arguments to a shell. An operator before the first placeholder, as in `grep '>'
 * {}`, is an ordinary argument. */
static const char *find_shell_operator(char *const *argv) {
    bool follows_placeholder = false;
    STRV_FOREACH(argument, argv) {
        if (pattern_matches("(^|/)(ssh|tmux|tr|find|expr|test|\\[|eval|watch)$", *argument))
            return NULL;
        bool is_separator = follows_placeholder && strchr("|;", **argument) &&
                            pattern_matches("^(-[dtFse]|--[-a-z]*(delim|sep)[a-z]*)$", argument[-1]);
        if (follows_placeholder && !is_separator &&
            (pattern_matches("^(2>&1|[12&]?>>?[^ ]*(\\{[#./]*\\}[^ ]*|/dev/null))$", *argument) ||
             (argument[1] && pattern_matches("^(\\|[|&]?|&&|;|<|[12&]?>>?)$", *argument))))
            return *argument;
        follows_placeholder |= pattern_matches("\\{(-?[0-9]|[#%])?[./]*\\}", *argument);
    }
    return NULL;
}

int check_map_command(char *const *argv, bool allows_operators) {
    if (argv[0] && pattern_matches("^((now|soon)(,|$)|never$)", argv[0]))
        return print_usage_error("--halt takes no value: it stops at the first failure, as now,fail=1 does.");
    const char *shell_operator = allows_operators ? NULL : find_shell_operator(argv);
    if (shell_operator)
        return print_usage_error(
            "'%.80s' would be an argument of the command. A line for the shell needs --shell; there "
            "such an argument must be quoted.",
            shell_operator);
    return 0;
}

void print_task_verb_hint(const char *verb, const char *name) {
    const char *text = find_hint(task_verb_hints, verb, "");
    if (text && name && parse_task_id(name, &(uint64_t){0}))
        print_message("`%s` is for executors. For a task, try `executorctl %s %s`.", verb, text, name);
}
