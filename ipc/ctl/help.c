#include "help.h"

#include <stdio.h>
#include <string.h>

#include "format/terminal.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/verb.h"
#include "verb-table.h"

static void print_options(const Option *table) {
    for (const Option *option = table; option->name; option++) {
        if (!option->help)
            continue;
        char syntax[64];
        snprintf(syntax, sizeof(syntax), "--%s%s%s", option->name, option_requires_value(option) ? " " : "",
                 option->value ?: "");
        if (option->letter)
            printf("  -%c, %-20s %s\n", option->letter, syntax, option->help);
        else
            printf("      %-20s %s\n", syntax, option->help);
    }
}

static void print_heading(const char *title) {
    printf("\n%s%s:%s\n", get_colour_sequence(stdout, COLOUR_BOLD), title,
           get_colour_sequence(stdout, COLOUR_NONE));
}

static void print_examples(const char *lines) {
    print_heading("Examples");
    for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
        printf("  %.*s\n", (int)(end - lines), lines);
}

int print_help(void) {
    puts("executorctl [OPTIONS] [VERB] ...\n\nRun commands in executord's pools, and manage the pools.");
    for (const VerbEntry *entry = verb_table; entry->verb; entry++) {
        if (entry == verb_table || strcmp(entry->group, entry[-1].group) != 0)
            print_heading(entry->group);
        printf("  %-10s %s\n", entry->verb->name, entry->verb->summary);
    }
    print_heading("Options");
    print_options(global_option_table);
    print_heading("Exit status");
    puts("  run and wait exit with the task's: 128+N for signal N, 124 if it timed out.\n"
         "  75 means rejected, busy or discarded, and 125 any other failure.");
    print_examples("executorctl create builds CorePoolSize=2\n"
                   "id=$(executorctl submit -e builds make all)\n"
                   "executorctl logs -f $id\n"
                   "executorctl set builds CorePoolSize=8\n"
                   "executorctl submit --help\n");
    return 0;
}

int print_verb_help(const Verb *verb) {
    printf("executorctl %s%s%s\n\n%s.\n%s", verb->name, verb->arguments ? " " : "", verb->arguments ?: "",
           verb->summary, verb->details ?: "");
    if (verb->options[0])
        print_heading("Options");
    for (size_t i = 0; i < OPTION_TABLES_MAX && verb->options[i]; i++)
        print_options(verb->options[i]);
    print_examples(verb->examples);
    puts("\n`executorctl --help` has the options of every verb, such as -e NAME and --json.");
    return 0;
}
