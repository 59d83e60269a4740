#include "source-options.h"

#include <limits.h>
#include <stdint.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "basic/units.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "options/pattern.h"

static SourceOptions options = {.delimiter = '\n', .items_per_command = 1};
static bool has_delimiter, has_delimiter_conflict, has_item_count;

static const char *record_option(const Option *option) {
    options.first_name = options.first_name ?: option->name;
    return NULL;
}

static const char *parse_source_flag(const Option *option, const char *value) {
    return record_option(option) ?: parse_flag_option(option, value);
}

static const char *parse_source_text(const Option *option, const char *value) {
    return *value ? record_option(option) ?: parse_text_option(option, value) : "a non-empty text";
}

static const char *parse_file_option(const Option *option, const char *value) {
    check_oom(strv_append(&options.files, value));
    return record_option(option);
}

/* One byte, or its escape sequence in C. Returns -1 for any other `text`. */
static int parse_character(const char *text) {
    static const char letters[] = "abfnrtv\\", characters[] = "\a\b\f\n\r\t\v\\";
    if (strlen(text) == 1)
        return (unsigned char)*text;
    if (*text != '\\')
        return -1;
    if (!text[2] && strchr(letters, text[1]))
        return characters[strchr(letters, text[1]) - letters];
    if (pattern_matches("^.(x[[:xdigit:]]{1,2}|[0-3]?[0-7]{1,2})$", text))
        return (int)(text[1] == 'x' ? strtol(text + 2, NULL, 16) : strtol(text + 1, NULL, 8));
    return !text[2] && strchr("|,;.", text[1]) ? text[1] : -1;
}

static const char *parse_delimiter_option(const Option *option, const char *value) {
    int delimiter = value ? parse_character(value) : '\0';
    if (delimiter < 0)
        return "one character, or an escape such as \\t, \\0 or \\x1e";
    has_delimiter_conflict |= TAKE(has_delimiter, true) && options.delimiter != (char)delimiter;
    options.delimiter = (char)delimiter;
    return record_option(option);
}

static const char *parse_item_count_option(const Option *option, const char *value) {
    int64_t count;
    if (parse_integer(value, 0, ITEMS_PER_COMMAND_MAX, &count) < 0)
        return "an integer from 0 to 100000";
    if (TAKE(has_item_count, true) && options.items_per_command != (size_t)count)
        return "the same value for -n and -N";
    options.items_per_command = (size_t)count;
    options.repeats_arguments |= option->letter == 'N' && count > 1;
    return record_option(option);
}

static const char *parse_fill_option(const Option *option, const char *value) {
    options.items_per_command = has_item_count ? options.items_per_command : SIZE_MAX;
    options.repeats_arguments = true;
    return record_option(option);
}

static const char *ignore_option(const Option *option, const char *value) {
    return NULL;
}

const Option source_option_table[] = {
    {'a', "arg-file", "FILE", parse_file_option, NULL,
     "Read items from FILE, as after ::::", .is_repeatable = true},
    {'0', "null", NULL, parse_delimiter_option, NULL, "Items end with NUL, not a newline"},
    {'d', "delimiter", "CHAR", parse_delimiter_option, NULL, "Items end with CHAR, not a newline"},
    {'C', "colsep", "REGEX", parse_source_text, &options.column_separator,
     "Split items into the columns {1}, {2}, ..."},
    {0, "csv", NULL, parse_source_flag, &options.csv, "Read CSV, with commas, semicolons or tabs"},
    {0, "header", NULL, parse_source_flag, &options.header, "The first row names the columns: {NAME}",
     .ignored_argument = ":"},
    {0, "link", NULL, parse_source_flag, &options.link, "Pair the sources, repeating the shorter ones"},
    {'I', "placeholder", "TEXT", parse_source_text, &options.item_placeholder, "Write TEXT in place of {}"},
    {'n', "max-args", "N", parse_item_count_option, NULL, "Give N items to each command"},
    {'N', "replace-args", "N", parse_item_count_option, NULL, "As -n, and repeat x{}y for each item"},
    {'X', "fill", NULL, parse_fill_option, NULL, "As -N, with as many items as is fastest"},
    {'r', "no-run-if-empty", NULL, parse_source_flag, &options.skips_empty,
     "Skip empty items, as blank lines always are"},
    {'q', "quote", NULL, parse_source_flag, &options.quote, "Take no argument for shell syntax"},

    /* Other spellings of GNU parallel. */
    {0, "argfile", "FILE", parse_file_option, .is_repeatable = true},
    {0, "col-sep", "REGEX", parse_source_text, &options.column_separator},
    {'N', "max-replace-args", "N", parse_item_count_option},
    {0, "xapply", NULL, parse_source_flag, &options.link},
    {0, "will-cite", NULL, ignore_option},
    {0, "no-notice", NULL, ignore_option},
    {},
};

/* Appends the POSIX form of Perl's escape sequence with this `letter`. Returns false if there is none. */
static bool translate_escape(char letter, bool is_in_brackets, Buffer *out) {
    const char *class = letter == 'd'   ? "[:digit:]"
                        : letter == 's' ? "[:space:]"
                        : letter == 'w' ? "[:alnum:]_"
                                        : NULL;
    if (class)
        check_oom(buffer_printf(out, is_in_brackets ? "%s" : "[%s]", class));
    else if (letter && strchr("tnrf", letter))
        check_oom(buffer_printf(out, "%c", parse_character((char[]){'\\', letter, '\0'})));
    else if (!is_in_brackets && letter && strchr("SW.[]{}()*+?^$|\\", letter))
        check_oom(buffer_printf(out, "\\%c", letter));
    else if (letter && strchr(" !\"#$%&'()*+,./:;<=>?@\\_`{|}~", letter))
        check_oom(buffer_append(out, &letter, 1));
    else if (letter == '-' && !is_in_brackets)
        check_oom(buffer_append(out, "-", 1));
    else
        return false;
    return true;
}

static bool translate_pattern(const char *text, Buffer *out) {
    for (bool is_in_brackets = false; *text; text++) {
        if (*text == '\\') {
            if (!translate_escape(*++text, is_in_brackets, out))
                return false;
            continue;
        }
        if (!is_in_brackets && strchr("(*+?}", *text) && text[1] == '?')
            return false;
        is_in_brackets = *text == '[' || (is_in_brackets && (*text != ']' || text[-1] == ':'));
        check_oom(buffer_append(out, text, 1));
    }
    return true;
}

static int compile_column_pattern(const char *text) {
    _cleanup_(buffer_clear) Buffer pattern = {};
    if (!translate_pattern(text, &pattern) ||
        regcomp(&options.column_pattern, pattern.data, REG_EXTENDED) != 0)
        return print_usage_error(
            "Invalid --colsep value '%.80s': expected an extended regular expression, in "
            "which \\t, \\s, \\d and \\w are as in Perl.",
            text);
    if (strcmp(text, ".") == 0 || regexec(&options.column_pattern, "", 0, NULL, 0) == 0)
        return print_usage_error(
            "Invalid --colsep value '%.80s': this regular expression matches everywhere. "
            "For the character itself, write '\\%c'.",
            text, text[strlen(text) - 1]);
    return 0;
}

static int resolve_csv_separator(void) {
    if (options.delimiter != '\n')
        return print_usage_error(
            "--csv reads lines, so it cannot be combined with -0 or -d; --colsep sets the "
            "separator of the columns.");
    int separator = options.column_separator ? parse_character(options.column_separator) : 0;
    if (separator < 0 || separator > SCHAR_MAX || (separator > 0 && strchr("\"\r\n", separator)))
        return print_usage_error("Invalid --colsep value '%.80s': with --csv, expected one character or \\t.",
                                 options.column_separator);
    options.csv_separator = (char)separator;
    return 0;
}

int source_options_resolve(const SourceOptions **ret) {
    if (has_delimiter_conflict)
        return print_usage_error("-0 and -d name different delimiters; give one of them.");
    if (options.item_placeholder && strcmp(options.item_placeholder, "{}") == 0)
        options.item_placeholder = NULL;
    options.has_columns = options.csv || options.column_separator || options.header;
    *ret = &options;
    if (options.csv)
        return resolve_csv_separator();
    return options.has_columns ? compile_column_pattern(options.column_separator ?: "\\t") : 0;
}
