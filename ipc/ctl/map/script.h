/* The script of `map --shell`, built from the user's code and positional parameters. */
#pragma once

#include <stdbool.h>

#include "basic/buffer.h"

#define NESTING_MAX 32

typedef enum Context {
    CONTEXT_TOP,
    CONTEXT_PARENTHESES,
    CONTEXT_SUBSTITUTION,
    CONTEXT_CASE_WORD, /* between "case" and "in" */
    CONTEXT_CASE,      /* where a ")" ends a pattern, and closes nothing */
    CONTEXT_BACKQUOTES,
    CONTEXT_SINGLE_QUOTES,
    CONTEXT_ESCAPE_QUOTES, /* $'...' */
    CONTEXT_DOUBLE_QUOTES,
    CONTEXT_QUOTED_PATTERN, /* "${name#...}" and its like, where a value needs quotes of its own */
    CONTEXT_ARITHMETIC,     /* one level for each parenthesis */
    CONTEXT_COMMENT,
} Context;

/* Starts zeroed. */
typedef struct Script {
    Buffer prologue, code;
    size_t parameter_count;
    bool has_list;
    Context open[NESTING_MAX];
    size_t depth;
    bool in_word, in_command;
    bool here_document_follows;
    bool in_here_document; /* or after one: its end is not looked for */
} Script;

void script_clear(Script *script);

/* Adds the first token of `text`, and returns its length. */
size_t script_add_code(Script *script, const char *text);

/* Returns why a parameter is invalid at the current position, or NULL. `rest` is the code that would follow
 * it. */
const char *script_check_position(const Script *script, const char *rest);

/* Adds the value of a parameter, as one word or part of one. Positions first appear in order, from 1. */
void script_add_parameter(Script *script, size_t position, const char *rest);

/* Adds the value of the shell variable `name` in the same way. */
void script_add_variable(Script *script, const char *name);

/* Adds the arguments after the last parameter, as one word each. script_check_list_position() returns why
 * they are invalid at the current position, or NULL. */
const char *script_check_list_position(const Script *script, const char *rest, bool needs_own_word);
void script_add_list(Script *script);

/* Whether `line` may evaluate a value as an expression or as the name of a variable. */
bool script_has_arithmetic(const char *line);

/* The shell of a command that runs a script from script_get_text(), or NULL for any other command. */
const char *script_get_shell(char *const *argv);

/* Whether another word would be an argument, rather than a command or part of a comment. */
bool script_takes_argument(const Script *script);

/* The caller frees it. */
char *script_get_text(const Script *script);

/* Whether `argv`, a command or a template, has the form that --shell gives it. */
bool script_is_command(char *const *argv);

/* For display: a line that is equivalent to the one that the template `argv` was compiled from, or NULL for
 * any other template. The caller frees it. */
char *script_decompile(char *const *argv);
