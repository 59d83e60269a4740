#include "placeholder.h"

#include <stdint.h>
#include <string.h>

#include "basic/cleanup.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "options/pattern.h"

/* All of GNU parallel's replacement strings, with those of --plus, from after the opening brace. A pattern
 * with a space or a comma is more likely awk or a brace expansion. */
#define REPLACEMENT_PATTERN                                                                                  \
    "^(-?[0-9]+ *)?(=.*=\\}|(/?\\.{0,3}|//|\\+(/|\\.{1,3})|0?[#%]|:-[^}]+|:[0-9]+(:[0-9]+)?|[#%^][^} ,]+|"   \
    ",,?[^} ,]+|//?[^}/ ,]+/[^} ,]*|choose_k|uniq|slot|host|sshlogin|hgrp|agrp)\\})"

/* After these a number in braces is the repetition count of a regular expression. */
#define ATOM_PATTERN "[]).[:alnum:]]$"

/* A program whose arguments have braces of their own, with no redirection after it. */
#define SCRIPT_PROGRAM_PATTERN                                                                               \
    "(^|[ /|;(])([a-z]*grep|rg|ag|g?sed|[gmn]?awk|perl|jq|yq|python[.0-9]* -c|-i?regex|=~) ([^>]|[^ ]>)*$"

/* What may be meant as the name of a column, from after the opening brace. */
#define NAME_PATTERN "^[^][:punct:][:space:][:digit:]][^]{}$;,:=\"'*+|<>\\]*\\}"

typedef int NameComparator(const char *a, const char *b, size_t length);

/* Matches a modifier and the closing brace at `end`, within the placeholder that starts at `text`. */
static bool match_field(const char *text, const char *end, long index, Placeholder *ret) {
    static const char *const modifiers[] = {"", ".", "/", "//", "/."};
    for (size_t i = 0; i < ELEMENTSOF(modifiers); i++) {
        size_t length = strlen(modifiers[i]);
        if (strncmp(end, modifiers[i], length) != 0 || end[length] != '}')
            continue;
        *ret = (Placeholder){PLACEHOLDER_FIELD, index, .length = (size_t)(end - text) + length + 1};
        memcpy(ret->modifier, modifiers[i], length);
        return true;
    }
    return false;
}

/* `text` is the character before the name. Returns the number of columns that match. The longest name wins,
 * so that a column "No." is not the column "No" with a modifier. */
static size_t match_names(const ItemLayout *layout, const char *text, NameComparator *compare,
                          Placeholder *ret) {
    size_t match_count = 0, best_length = 1;
    long index = 1;
    for (const char *name = NULL; (name = nulstr_next(layout->column_names, name)); index++) {
        size_t length = strlen(name);
        if (length < best_length || compare(text + 1, name, length) != 0 ||
            !match_field(text, text + 1 + length, index, ret))
            continue;
        match_count = length > best_length ? 1 : match_count + 1;
        best_length = length;
    }
    return match_count;
}

/* Letter case matters only where the names differ in nothing else. */
static size_t match_column_name(const ItemLayout *layout, const char *text, Placeholder *ret) {
    return match_names(layout, text, strncmp, ret) ?: match_names(layout, text, strncasecmp, ret);
}

static bool is_grouped(const ItemLayout *layout) {
    return layout->items_per_command > 1 && layout->items_per_command != SIZE_MAX;
}

/* The highest N of {N}. */
static size_t count_values(const ItemLayout *layout) {
    return layout->field_count != SIZE_MAX && is_grouped(layout)
               ? layout->field_count * layout->items_per_command
               : layout->field_count;
}

static bool match_index(const ItemLayout *layout, const char *text, Placeholder *ret) {
    if (!pattern_matches("^\\{-?[1-9][0-9]{0,5}[./}]", text))
        return false;
    char *end;
    long index = strtol(text + 1, &end, 10);
    if ((size_t)labs(index) > count_values(layout) || !match_field(text, end, index, ret))
        return false;
    ret->is_in_group = is_grouped(layout);
    return true;
}

static bool is_in_find_action(const char *before) {
    return pattern_matches("\\bfind .* -(exec|ok)(dir)? ([^;+]|[^ ]\\+)*$", before);
}

/* A repetition count, a revision of git (HEAD@{1}) or a field of a format string, which counts from {0}. */
static bool is_literal_number(const ItemLayout *layout, const char *line, const char *before,
                              const char *text) {
    if (!pattern_matches("^\\{[0-9]+\\}", text))
        return false;
    if (strstr(line, "{0}") || pattern_matches("([])]|\\\\[[:alpha:].]|(HEAD|stash|[ '\"])@)$", before))
        return true;
    bool is_in_script = pattern_matches(SCRIPT_PROGRAM_PATTERN, before);
    if (strncmp(text, "{1}", 3) == 0)
        return is_in_script && pattern_matches("[^-_/= '\"]$", before);

    /* A separator that does not split the first row is probably wrong, and then x{2} means a column. */
    bool lacks_columns = layout->first_location && layout->field_count == 1;
    return is_in_script || (!lacks_columns && pattern_matches(ATOM_PATTERN, before));
}

/* Matches script syntax that only GNU parallel's --plus would replace: sed's {/a/d}, jq's {host}, Python's
 * {:5}. */
static bool is_script_block(const char *before, const char *text) {
    return pattern_matches("^\\{(:|/[^}]+/|host|#[^#}])", text) &&
           pattern_matches(SCRIPT_PROGRAM_PATTERN, before);
}

static bool is_other_syntax(const ItemLayout *layout, const char *line, const char *before,
                            const char *text) {
    return is_literal_number(layout, line, before, text) || is_script_block(before, text) ||
           (text[1] == ',' && pattern_matches("[^ ]$", before)) ||
           (pattern_matches("^\\{\\}['\"]? +\\+", text) && is_in_find_action(before));
}

/* Excludes curl's %{name}, git's @{name}, LaTeX's \\macro{name}, jq's objects and the blocks of awk and sed.
 */
static bool is_unknown_name(const ItemLayout *layout, const char *before, const char *text) {
    return layout->column_names->size > 0 && pattern_matches(NAME_PATTERN, text + 1) &&
           !pattern_matches("([%@^]|\\\\[[:alpha:]]+)$|\\b[jy]q ", before) &&
           !(pattern_matches("^\\{(print|next|exit|getline|.\\})", text) &&
             pattern_matches(SCRIPT_PROGRAM_PATTERN, before));
}

static int reject_placeholder(const char *text, const char *cause) {
    int length = (int)strcspn(text, "}") + 1;
    return print_usage_error("%.*s %s. For the text itself, write {\\%.*s.", length, text, cause, length - 1,
                             text + 1);
}

static int reject_name(const ItemLayout *layout, const char *text, const char *problem) {
    _cleanup_(buffer_clear) Buffer cause = {};
    check_oom(buffer_printf(&cause, "%s of the header (%s), which has", problem, layout->first_location));
    for (const char *name = NULL; cause.size < 500 && (name = nulstr_next(layout->column_names, name));)
        check_oom(buffer_printf(&cause, "%s '%.80s'", name == layout->column_names->data ? "" : ",", name));
    if (strpbrk(layout->column_names->data, ",;"))
        check_oom(buffer_printf(&cause, "; --csv or --colsep sets the separator"));
    return reject_placeholder(text, cause.data);
}

static int reject_replacement(const ItemLayout *layout, const char *text) {
    if (!pattern_matches("^\\{-?[0-9]+(/?\\.?|//)\\}", text))
        return reject_placeholder(
            text, pattern_matches("^\\{(0%|slot)\\}", text)
                      ? "is a replacement string of GNU parallel that map does not replace; {%} is the slot"
                      : "is a replacement string of GNU parallel that map does not replace; with --shell, "
                        "write x={}; and use the shell's ${x%.txt}, ${x/a/b} and so on");
    _cleanup_(buffer_clear) Buffer cause = {};
    if (count_values(layout) == 1 && !layout->first_location)
        check_oom(
            buffer_printf(&cause, "needs several sources or columns; a command gets one item, which is {}"));
    else
        check_oom(buffer_printf(&cause, "is out of range: a command gets %zu value%s", count_values(layout),
                                count_values(layout) == 1 ? "" : "s"));
    if (layout->first_location)
        check_oom(buffer_printf(&cause, " (%s)", layout->first_location));
    return reject_placeholder(text, cause.data);
}

/* Whether `text`, from its second character, would be replaced or refused after a brace. */
static bool needs_escape(const ItemLayout *layout, const char *text) {
    return pattern_matches(REPLACEMENT_PATTERN, text + 1) ||
           match_column_name(layout, text, &(Placeholder){}) > 0 || is_unknown_name(layout, "", text);
}

static int match_replacement(const ItemLayout *layout, const char *line, const char *before, const char *text,
                             Placeholder *ret) {
    if (count_values(layout) > 1 && match_index(layout, text, ret))
        return 0;
    if (is_other_syntax(layout, line, before, text) || (text[1] == '}' && layout->item_placeholder))
        return 0;
    if (text[1] == '}' && is_in_find_action(before))
        return print_usage_error(
            "{} after find's -exec is ambiguous. Write {\\} for the file that find gives, or {1} "
            "for the item.");
    if (strchr("#%", text[1]) && text[2] == '}') {
        *ret = (Placeholder){text[1] == '#' ? PLACEHOLDER_NUMBER : PLACEHOLDER_SLOT, .length = 3};
        return 0;
    }

    /* With one value, out{1} can be a repetition count or the item. */
    bool is_ambiguous = strncmp(text, "{1}", 3) == 0 && pattern_matches(ATOM_PATTERN, before);
    return !is_ambiguous && (match_field(text, text + 1, 0, ret) || match_index(layout, text, ret))
               ? 0
               : reject_replacement(layout, text);
}

int placeholder_match(const ItemLayout *layout, const char *line, const char *text, Placeholder *ret) {
    *ret = (Placeholder){};
    const char *custom = layout->item_placeholder;
    if (custom && strncmp(text, custom, strlen(custom)) == 0)
        *ret = (Placeholder){PLACEHOLDER_FIELD, .length = strlen(custom)};
    if (ret->kind || *text != '{')
        return 0;
    ret->is_escaped = text[1] == '\\' && needs_escape(layout, text + 1);
    if (text > line && text[-1] == '$' && !strchr("}./", text[1]))
        return 0;

    size_t match_count = match_column_name(layout, text, ret);
    if (match_count > 0)
        return match_count == 1 ? 0 : reject_name(layout, text, "names several columns");
    _cleanup_free_ char *before = check_alloc(strndup(line, (size_t)(text - line)));
    if (is_unknown_name(layout, before, text))
        return reject_name(layout, text, "is not a column");
    return pattern_matches(REPLACEMENT_PATTERN, text + 1) ? match_replacement(layout, line, before, text, ret)
                                                          : 0;
}
