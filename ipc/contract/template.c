#include "template.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "basic/macro.h"
#include "names.h"

#define INDEX_DIGITS_MAX 6

/* The kernel's MAX_ARG_STRLEN, which includes the NUL. */
#define ARGUMENT_BYTES_MAX (32 * (size_t)getpagesize())

typedef struct Value {
    const char *text; /* not NUL-terminated; NULL for a field that does not exist */
    size_t size;
} Value;

typedef Value Modifier(Value value);

/* In the order of `flag_letters`. */
enum {
    FLAG_SPLICE = 1,
    FLAG_GROUP = 2,
    FLAG_DROP = 4,
    FLAG_PATH = 8,
    FLAG_ARITHMETIC = 16
};
static const char flag_letters[] = "sgdpa";

typedef enum TokenKind {
    TOKEN_TEXT,
    TOKEN_NUMBER,
    TOKEN_FIELD,
} TokenKind;

typedef struct Token {
    TokenKind kind;
    Value text;
    long index; /* or 0 */
    Modifier *modify;
    unsigned flags;
} Token;

typedef enum Repetition {
    REPEAT_NEVER,
    REPEAT_PER_ITEM,
    REPEAT_PER_FIELD,
} Repetition;

typedef struct Expansion {
    const Buffer *items;
    size_t item_count;
    uint64_t sequence_number;
    Buffer *argv; /* NULL to measure only */

    size_t size; /* of the strings and their pointers */
    size_t argument_size, largest_argument_size, program_size, argument_count;
    long missing_path_index;
    bool is_out_of_memory;
} Expansion;

/* Modifiers */

static Value get_whole_value(Value value) {
    return value;
}

static Value get_base_name(Value value) {
    while (value.size > 1 && value.text[value.size - 1] == '/')
        value.size--;
    const char *slash = value.size > 1 ? memrchr(value.text, '/', value.size) : NULL;
    return slash ? (Value){slash + 1, (size_t)(value.text + value.size - slash - 1)} : value;
}

static Value get_directory(Value value) {
    size_t size = (size_t)(get_base_name(value).text - value.text);
    while (size > 1 && value.text[size - 1] == '/')
        size--;
    return size > 0 ? (Value){value.text, size}
                    : (Value){value.size > 0 && value.text[0] == '/' ? "/" : ".", 1};
}

/* Leading dots of the base name do not start an extension. */
static Value strip_extension(Value value) {
    Value name = get_base_name(value);
    for (; name.size > 0 && name.text[0] == '.'; name.size--)
        name.text++;
    const char *dot = memrchr(name.text, '.', name.size);
    return dot ? (Value){value.text, (size_t)(dot - value.text)} : value;
}

static Value get_stem(Value value) {
    return strip_extension(get_base_name(value));
}

/* Parsing */

static const char *parse_modifier(const char *text, Modifier **ret) {
    static const struct {
        const char *name;
        Modifier *modify;
    } modifiers[] = {{"//", get_directory}, {"/.", get_stem}, {"/", get_base_name}, {".", strip_extension}};
    *ret = get_whole_value;
    for (size_t i = 0; i < ELEMENTSOF(modifiers); i++)
        if (strncmp(text, modifiers[i].name, strlen(modifiers[i].name)) == 0) {
            *ret = modifiers[i].modify;
            return text + strlen(modifiers[i].name);
        }
    return text;
}

/* `text` follows an opening brace. Returns the end of the placeholder, or NULL. */
static const char *parse_field_token(const char *text, Token *ret) {
    Token token = {TOKEN_FIELD};
    const char *digits = text + (*text == '-');
    size_t digit_count = strspn(digits, "0123456789");
    if (digit_count > 0 && digit_count <= INDEX_DIGITS_MAX && *digits != '0') {
        token.index = strtol(text, NULL, 10);
        text = digits + digit_count;
    }
    text = parse_modifier(text, &token.modify);
    if (*text == '!' && strspn(text + 1, flag_letters) > 0)
        for (text++; *text && strchr(flag_letters, *text); text++)
            token.flags |= 1U << (strchr(flag_letters, *text) - flag_letters);
    if (*text != '}')
        return NULL;
    *ret = token;
    return text + 1;
}

/* Advances *cursor past one token. Returns false at the end of the argument. */
static bool read_token(const char **cursor, Token *ret) {
    const char *text = *cursor, *end;
    if (!*text)
        return false;
    if (text[0] == '{' &&
        text[1] == '}') { /* the usual placeholder, which is parsed several times for each item */
        *ret = (Token){TOKEN_FIELD, .modify = get_whole_value};
        end = text + 2;
    } else if (text[0] == '{' && text[1] == '\\') {
        *ret = (Token){TOKEN_TEXT, {text, 1}};
        end = text + 2;
    } else if (text[0] == '{' && strncmp(text, "{#}", 3) == 0) {
        *ret = (Token){TOKEN_NUMBER};
        end = text + 3;
    } else if (*text != '{' || !(end = parse_field_token(text + 1, ret))) {
        end = strchrnul(text + 1, '{');
        *ret = (Token){TOKEN_TEXT, {text, (size_t)(end - text)}};
    }
    *cursor = end;
    return true;
}

int template_escape(Buffer *out, const char *text, size_t size) {
    int r = buffer_reserve(out, size);
    for (size_t i = 0; r >= 0 && i < size; i++) {
        bool is_special = text[i] == '{' && (i + 1 == size || strchr("-123456789./!#}\\", text[i + 1]));
        r = is_special ? buffer_append(out, "{\\", 2) : buffer_append(out, text + i, 1);
    }
    return r;
}

/* Fields */

static Value make_value(const char *field) {
    return (Value){field, field ? strlen(field) : 0};
}

static size_t count_fields(const Buffer *items, size_t item_count) {
    size_t count = 0;
    for (size_t i = 0; i < item_count; i++)
        for (const char *field = NULL; (field = nulstr_next(&items[i], field));)
            count++;
    return count;
}

static Value find_field(const Buffer *items, size_t item_count, long index) {
    if (index < 0)
        index += (long)count_fields(items, item_count) + 1;
    for (size_t i = 0; i < item_count; i++)
        for (const char *field = NULL; index > 0 && (field = nulstr_next(&items[i], field));)
            if (--index == 0)
                return make_value(field);
    return (Value){};
}

/* Expansion */

static bool is_too_large(const Expansion *expansion) {
    return expansion->size > NULSTR_BYTES_MAX;
}

static void append_value(Expansion *expansion, Value value) {
    expansion->size += value.size;
    expansion->argument_size += value.size;
    if (expansion->argv && !is_too_large(expansion) &&
        buffer_append(expansion->argv, value.text, value.size) < 0)
        expansion->is_out_of_memory = true;
}

static void finish_argument(Expansion *expansion) {
    if (expansion->argument_count++ == 0)
        expansion->program_size = expansion->argument_size;
    append_value(expansion, (Value){"", 1});
    if (expansion->argument_size > expansion->largest_argument_size)
        expansion->largest_argument_size = expansion->argument_size;
    expansion->argument_size = 0;
    expansion->size += sizeof(char *);
}

static void splice_fields(Expansion *expansion, const Token *token, const Buffer *items, size_t item_count) {
    for (size_t i = 0; i < item_count && !is_too_large(expansion); i++)
        for (const char *field = NULL; (field = nulstr_next(&items[i], field));) {
            if (field != items->data || i > 0)
                finish_argument(expansion);
            append_value(expansion, token->modify(make_value(field)));
        }
}

/* `items` and `field` are those that this copy of `argument` is for. */
static void expand_copy(Expansion *expansion, const char *argument, const Buffer *items, size_t item_count,
                        const char *field) {
    bool should_drop = false;
    for (Token token; !is_too_large(expansion) && read_token(&argument, &token);) {
        if (token.kind == TOKEN_TEXT) {
            append_value(expansion, token.text);
        } else if (token.kind == TOKEN_NUMBER) {
            char number[sizeof("18446744073709551615")];
            snprintf(number, sizeof(number), "%" PRIu64, expansion->sequence_number);
            append_value(expansion, make_value(number));
        } else if (token.flags & FLAG_SPLICE) {
            splice_fields(expansion, &token, items, item_count);
        } else {
            Value value = token.flags & FLAG_GROUP
                              ? find_field(expansion->items, expansion->item_count, token.index)
                          : token.index != 0 ? find_field(items, 1, token.index)
                                             : make_value(field);
            if (value.text)
                append_value(expansion, token.modify(value));
            else if (token.flags & FLAG_PATH)
                expansion->missing_path_index = token.index;
            should_drop |= !value.text && (token.flags & FLAG_DROP);
        }
    }
    if (!should_drop || expansion->argument_size > 0)
        finish_argument(expansion);
}

static Repetition get_repetition(const char *argument) {
    Repetition repetition = REPEAT_NEVER;
    for (Token token; repetition != REPEAT_PER_FIELD && read_token(&argument, &token);)
        if (token.kind == TOKEN_FIELD && !(token.flags & (FLAG_SPLICE | FLAG_GROUP)))
            repetition = token.index != 0 ? REPEAT_PER_ITEM : REPEAT_PER_FIELD;
    return repetition;
}

static void expand_argument(Expansion *expansion, const char *argument) {
    Repetition repetition = get_repetition(argument);
    size_t item_count = repetition == REPEAT_NEVER ? 1 : expansion->item_count;
    for (const Buffer *item = expansion->items; item < expansion->items + item_count; item++)
        for (const char *field = NULL; (field = nulstr_next(item, field));) {
            expand_copy(expansion, argument, item, repetition == REPEAT_NEVER ? expansion->item_count : 1,
                        field);
            if (repetition != REPEAT_PER_FIELD)
                break;
        }
}

static void expand_template(Expansion *expansion, const Buffer *template) {
    expansion->size = sizeof(char *);
    for (const char *argument = NULL; (argument = nulstr_next(template, argument));)
        expand_argument(expansion, argument);
}

/* `subject` ends with a space. */
static int check_expansion(const Expansion *expansion, const char *subject, Error *error) {
    if (is_too_large(expansion))
        return error_set(error, ERROR_INVALID_ARGS, "%smakes a command of more than %u MiB.", subject,
                         NULSTR_BYTES_MAX >> 20);
    if (expansion->largest_argument_size > ARGUMENT_BYTES_MAX)
        return error_set(error, ERROR_INVALID_ARGS,
                         "%smakes an argument of %zu bytes; the kernel accepts at most %zu.", subject,
                         expansion->largest_argument_size - 1, ARGUMENT_BYTES_MAX - 1);
    if (expansion->program_size == 0)
        return error_set(error, ERROR_INVALID_ARGS, "%sleaves the program's name empty.", subject);
    return 0;
}

int template_expand(const Buffer *template, const Buffer *items, size_t item_count, uint64_t sequence_number,
                    Buffer *argv, Error *error) {
    size_t old_size = argv->size;
    Expansion expansion = {items, item_count, sequence_number, argv};
    expand_template(&expansion, template);
    int r = expansion.is_out_of_memory
                ? error_no_memory(error)
                : check_expansion(&expansion, item_count > 1 ? "The group of items " : TEMPLATE_ITEM_SUBJECT,
                                  error);
    if (r == 0 && expansion.missing_path_index != 0)
        r = error_set(error, ERROR_INVALID_ARGS,
                      "The group of items has no value for {%ld}, so the path that it is part of would name "
                      "another file or directory.",
                      expansion.missing_path_index);
    if (r < 0 && argv->data) {
        argv->size = old_size;
        argv->data[old_size] = '\0';
    }
    return r;
}

/* Sizes */

static size_t count_field_tokens(const char *argument) {
    size_t count = 0;
    for (Token token; read_token(&argument, &token);)
        count += token.kind == TOKEN_FIELD;
    return count;
}

size_t template_get_base_size(const Buffer *template) {
    Expansion expansion = {&(Buffer){(char[]){""}, 1}, 1, UINT64_MAX, .size = sizeof(char *)};
    for (const char *argument = NULL; (argument = nulstr_next(template, argument));)
        if (count_field_tokens(argument) == 0)
            expand_argument(&expansion, argument);
    return expansion.size;
}

size_t template_get_item_size(const Buffer *template, const Buffer *item) {
    Expansion expansion = {item, 1, UINT64_MAX};
    for (const char *argument = NULL; (argument = nulstr_next(template, argument));) {
        size_t token_count = count_field_tokens(argument);
        if (token_count == 0)
            continue;
        expand_argument(&expansion, argument);

        /* Each further splice can start another argument before this item. */
        expansion.size += (token_count - 1) * (1 + sizeof(char *));
    }
    return expansion.size;
}

/* Checks */

static bool is_nulstr(const Buffer *buffer) {
    return buffer->size > 0 && buffer->data[buffer->size - 1] == '\0';
}

static int check_argument(const char *argument, Error *error) {
    const char *cursor = argument;
    for (Token token; read_token(&cursor, &token);) {
        if (token.flags & (token.index != 0 ? FLAG_SPLICE : FLAG_GROUP) ||
            (token.flags & (FLAG_DROP | FLAG_GROUP)) == FLAG_DROP)
            return error_set(error, ERROR_INVALID_ARGS,
                             "Invalid flags in the template argument '%.80s': s takes no index, g needs one, "
                             "and d needs g.",
                             argument);
    }
    return 0;
}

int template_check(const Buffer *template, Error *error) {
    if (!is_nulstr(template) || !*template->data)
        return error_set(error, ERROR_INVALID_ARGS, "The template has no program name.");
    if (template->size > NULSTR_BYTES_MAX || template_get_base_size(template) > NULSTR_BYTES_MAX)
        return error_set(error, ERROR_INVALID_ARGS, "The template is larger than %u MiB.",
                         NULSTR_BYTES_MAX >> 20);
    int r = 0;
    for (const char *argument = NULL; r == 0 && (argument = nulstr_next(template, argument));)
        r = check_argument(argument, error);
    return r;
}

/* Arithmetic expands the subscript in a[$(command)], however the value was quoted. */
static bool has_command_in_subscript(const char *field) {
    const char *subscript = strchr(field, '[');
    return subscript && (strchr(subscript, '`') || strstr(subscript, "$(") || strstr(subscript, "${"));
}

static int check_field(const char *field, bool is_only_field, unsigned flags, Error *error) {
    if ((flags & FLAG_PATH) && !*field)
        return error_set(error, ERROR_INVALID_ARGS,
                         TEMPLATE_ITEM_SUBJECT
                         "%s, so the path that it is part of would name another file or directory.",
                         is_only_field ? "is empty" : "has an empty field");
    if ((flags & FLAG_ARITHMETIC) && has_command_in_subscript(field))
        return error_set(
            error, ERROR_INVALID_ARGS,
            TEMPLATE_ITEM_SUBJECT
            "has a substitution after '[', which the shell's arithmetic could run as a command.");
    return 0;
}

static int check_token_fields(const Token *token, const Buffer *item, size_t field_count, Error *error) {
    if (token->index != 0 && !(token->flags & FLAG_GROUP)) {
        const char *field = find_field(item, 1, token->index).text;
        return field ? check_field(field, field_count == 1, token->flags, error)
                     : error_set(error, ERROR_INVALID_ARGS,
                                 TEMPLATE_ITEM_SUBJECT "has %zu column%s, but the command uses column %ld.",
                                 field_count, field_count == 1 ? "" : "s", token->index);
    }
    int r = 0;
    for (const char *field = NULL; r == 0 && (field = nulstr_next(item, field));)
        r = check_field(field, field_count == 1, token->flags, error);
    return r;
}

int template_check_item(const Buffer *template, const Buffer *item, Error *error) {
    if (!is_nulstr(item))
        return error_set(error, ERROR_INVALID_ARGS, TEMPLATE_ITEM_SUBJECT "has no field.");
    if (item->size > NULSTR_BYTES_MAX)
        return error_set(error, ERROR_INVALID_ARGS, TEMPLATE_ITEM_SUBJECT "is larger than %u MiB.",
                         NULSTR_BYTES_MAX >> 20);
    size_t field_count = count_fields(item, 1);
    for (const char *argument = NULL; (argument = nulstr_next(template, argument));) {
        const char *cursor = argument;
        for (Token token; read_token(&cursor, &token);) {
            int r = token.kind == TOKEN_FIELD ? check_token_fields(&token, item, field_count, error) : 0;
            if (r < 0)
                return r;
        }
    }
    Expansion expansion = {item, 1, UINT64_MAX};
    expand_template(&expansion, template);
    return check_expansion(&expansion, TEMPLATE_ITEM_SUBJECT, error);
}
