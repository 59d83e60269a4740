#include "parser.h"

#include <getopt.h>
#include <string.h>

#include "basic/strv.h"
#include "compatibility-hints.h"
#include "format/messages.h"
#include "option.h"

#define OPTIONS_MAX 96
#define FIRST_LONG_CODE 256

/* The option tables, converted for getopt_long(). */
typedef struct GetoptSyntax {
    const Option *options[OPTIONS_MAX];
    size_t count;
    struct option names[OPTIONS_MAX + 1];
    char letters[2 * OPTIONS_MAX + 3];
} GetoptSyntax;

static void syntax_add(GetoptSyntax *syntax, const Option *option) {
    for (size_t i = 0; i < syntax->count; i++)
        if (strcmp(syntax->options[i]->name, option->name) == 0)
            return;

    int has_arg = option_requires_value(option) ? required_argument
                  : option->value               ? optional_argument
                                                : no_argument;
    syntax->names[syntax->count] =
        (struct option){option->name, has_arg, NULL, FIRST_LONG_CODE + (int)syntax->count};
    syntax->options[syntax->count++] = option;
    if (option->letter) {
        char *end = strchr(syntax->letters, '\0');
        end[0] = option->letter;
        end[1] = option_requires_value(option) ? ':' : '\0';
    }
}

static const Option *syntax_find(const GetoptSyntax *syntax, int code) {
    for (size_t i = 0; code != 0 && i < syntax->count; i++)
        if (code == FIRST_LONG_CODE + (int)i || code == syntax->options[i]->letter)
            return syntax->options[i];
    return NULL;
}

static int report_syntax_error(const GetoptSyntax *syntax, const char *verb, const char *argument) {
    const Option *option = syntax_find(syntax, optopt);
    if (option)
        return print_usage_error("--%s %s.", option->name,
                                 option->value ? "needs a value" : "takes no value");
    return reject_unknown_option(verb, optopt ? (char[]){'-', (char)optopt, '\0'} : argument);
}

/* Rejects a `value` that differs from an earlier one of `option`, including one before the verb. Returns a
 * status. */
static int check_repetition(const Option *option, const char *value) {
    static struct {
        const Option *option;
        const char *value;
    } seen[OPTIONS_MAX];
    size_t index = 0;
    while (seen[index].option && seen[index].option != option)
        index++;
    if (seen[index].option && !option->is_repeatable && strcmp(seen[index].value, value) != 0)
        return print_usage_error("--%s takes one value, but got '%.80s' and '%.80s'.", option->name,
                                 seen[index].value, value);
    seen[index].option = option;
    seen[index].value = value;
    return 0;
}

int options_parse(const char *verb, const Option *const *tables, bool stop_at_argument, char **argv,
                  char ***ret_arguments) {
    GetoptSyntax syntax = {.letters = "+"};
    syntax.letters[stop_at_argument] = '\0';
    for (; *tables; tables++)
        for (const Option *option = *tables; option->name && syntax.count < OPTIONS_MAX; option++)
            syntax_add(&syntax, option);

    int argc = (int)strv_length(argv);
    optind = 0;
    opterr = 0;
    for (;;) {
        int r = stop_at_argument ? check_foreign_option(verb, argv + (optind ?: 1)) : 0;
        if (r != 0)
            return r;
        int code = getopt_long(argc, argv, syntax.letters, syntax.names, NULL);
        if (code < 0)
            break;
        const Option *option = syntax_find(&syntax, code);
        if (!option)
            return report_syntax_error(&syntax, verb, argv[optind - 1]);
        if (optarg && optarg == argv[optind - 1] && strcmp(optarg, "--") == 0)
            return print_usage_error("--%s needs a value.", option->name);
        if (option->ignored_argument && argv[optind] && strcmp(argv[optind], option->ignored_argument) == 0)
            optind++;
        r = check_repetition(option, optarg ?: "");
        if (r != 0)
            return r;
        const char *expected = option->parse(option, optarg);
        if (expected)
            return print_usage_error("Invalid --%s value '%.80s': expected %s.", option->name, optarg,
                                     expected);
    }
    *ret_arguments = argv + optind;
    return 0;
}
