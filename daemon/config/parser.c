#include "parser.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "basic/io.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "effective-settings.h"
#include "value-syntax.h"

#define SECTION "Executor"
#define BLANKS " \t\f\v"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define FILE_BYTES_MAX (8U << 20)
#define MESSAGES_MAX 100

typedef struct Parser {
    ConfigFile *file;
    const char *origin;
    bool is_drop_in;
    bool is_in_section;
    char *remaining;
    unsigned line;
} Parser;

void config_add_message(char ***messages, const char *path, unsigned line, const char *text) {
    Error message;
    if (line > 0)
        error_format(&message, ERROR_INVALID_ARGS, "%s:%u: %s", path, line, text);
    else
        error_format(&message, ERROR_INVALID_ARGS, "%s: %s", path, text);
    if (strv_length(*messages) < MESSAGES_MAX)
        strv_append(messages, message.message);
}

static int read_text(const char *path, Buffer *text, Error *error) {
    struct stat status = {};
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    int r = fd < 0 || fstat(fd, &status) < 0 ? -errno : 0;
    if (r >= 0 && !S_ISREG(status.st_mode))
        return error_set(error, ERROR_INVALID_ARGS, "It is not a regular file.");
    if (r >= 0)
        r = read_to_end(fd, FILE_BYTES_MAX, text);
    if (r == -EFBIG)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "It is larger than the limit of %u bytes.",
                         FILE_BYTES_MAX);
    if (r < 0)
        return error_set(error, ERROR_INVALID_ARGS, "Cannot read it: %s.", strerror(-r));
    if (memchr(text->data, '\0', text->size))
        return error_set(error, ERROR_INVALID_ARGS, "It has NUL bytes, as UTF-16 does; save it as UTF-8.");
    return 0;
}

static char *strip_blanks(char *text) {
    text += strspn(text, BLANKS);
    size_t length = strlen(text);
    while (length > 0 && strchr(BLANKS, text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}

static bool is_comment(const char *text) {
    return *text == '#' || *text == ';';
}

/* Returns the next line that is not a comment, stripped, or NULL. LF, CRLF and CR each end a line. */
static char *read_line(Parser *parser) {
    while (*parser->remaining) {
        char *line = parser->remaining, *end = line + strcspn(line, "\r\n");
        parser->remaining = end + (*end != '\0') + (end[0] == '\r' && end[1] == '\n');
        parser->line++;
        *end = '\0';

        /* Accepted on any line, since files may be concatenated. */
        if (strncmp(line, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
            line += strlen(BYTE_ORDER_MARK);
        line = strip_blanks(line);
        if (!is_comment(line))
            return line;
    }
    return NULL;
}

static int parse_section(Parser *parser, char *line, Error *error) {
    char *closing = strchr(line, ']');
    if (!closing)
        return error_set(error, ERROR_INVALID_ARGS, "A section's name lacks its closing ].");
    *closing = '\0';
    parser->is_in_section = strcasecmp(strip_blanks(line + 1), SECTION) == 0;

    const char *rest = strip_blanks(closing + 1);
    if (*rest && !is_comment(rest))
        return error_set(error, ERROR_INVALID_ARGS, "'%.80s' must be on a line of its own.", rest);
    return 0;
}

/* Joins `first` and its continuation lines. As in a unit file, a space replaces each final backslash. */
static int read_value(Parser *parser, const SettingInfo *info, const char *first, Buffer *value) {
    for (const char *line = first; line; line = read_line(parser)) {
        if (buffer_printf(value, "%s", line) < 0)
            return -ENOMEM;
        if (!config_value_is_continued(info, value->data))
            break;
        value->data[value->size - 1] = ' ';
    }
    return 0;
}

static int parse_assignment(Parser *parser, char *line, Error *error) {
    ConfigFile *file = parser->file;
    unsigned first_line = parser->line;
    char *separator = strpbrk(line, "=:");
    if (separator)
        *separator = '\0';
    const char *key = strip_blanks(line);
    if (!parser->is_in_section)
        return error_set(error, ERROR_INVALID_ARGS,
                         "'%.80s' is not in the section [" SECTION "], the only one there is.", key);
    if (!separator)
        return error_set(error, ERROR_INVALID_ARGS, "'%.80s' is not of the form KEY=VALUE.", key);
    int id = setting_from_key(key, error);
    if (id < 0)
        return id;

    const SettingInfo *info = &setting_table[id];
    _cleanup_(buffer_clear) Buffer text = {};
    _cleanup_free_ char *value = NULL, *origin = strdup(parser->origin);
    if (!origin || read_value(parser, info, strip_blanks(separator + 1), &text) < 0)
        return error_no_memory(error);
    int r = config_value_extract(info, strip_blanks(text.data), &value, error);
    if (r < 0)
        return r;
    if (parser->is_drop_in && !*value && info->type != SETTING_TYPE_STRV) {
        settings_unset(&file->settings, id);
        return 0;
    }

    r = settings_parse(&file->settings, key, value, error);
    if (r < 0)
        return r;
    file->settings.values[id].origin = TAKE_PTR(origin);
    file->lines[id] = first_line;
    return 0;
}

void config_parse_file(ConfigFile *file, const char *path, bool is_drop_in, char ***errors) {
    _cleanup_(buffer_clear) Buffer text = {};
    Error error;
    if (executor_name_check(file->name, &error) < 0 || read_text(path, &text, &error) < 0) {
        file->is_valid = false;
        config_add_message(errors, path, 0, error.message);
        return;
    }

    /* `origin` is sent as a D-Bus string, so it must be valid UTF-8. */
    char origin[ERROR_MESSAGE_MAX];
    text_escape(origin, sizeof(origin), path, strlen(path));
    Parser parser = {.file = file, .origin = origin, .is_drop_in = is_drop_in, .remaining = text.data};

    for (char *line; (line = read_line(&parser));) {
        unsigned first_line = parser.line;
        if (*line && (*line == '[' ? parse_section : parse_assignment)(&parser, line, &error) < 0) {
            file->is_valid = false;
            config_add_message(errors, path, first_line, error.message);
        }
    }
}

/* Files are parsed in the order of their paths. */
static void report_last_assignment(const ConfigFile *file, SettingSet group, const char *text,
                                   char ***errors) {
    const char *path = "";
    unsigned line = 0;
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        const char *origin = file->settings.values[id].origin;
        if (!group.contains[id] || !origin)
            continue;
        int order = strcmp(origin, path);
        if (order > 0 || (order == 0 && file->lines[id] > line)) {
            path = origin;
            line = file->lines[id];
        }
    }
    config_add_message(errors, *path ? path : file->path, line, text);
}

void config_check_consistency(ConfigFile *file, char ***errors) {
    static const SettingSet groups[] = {
        {SETTING_MEMBER(CORE_POOL_SIZE), SETTING_MEMBER(MAXIMUM_POOL_SIZE)},
        {SETTING_MEMBER(KEEP_ALIVE_TIME), SETTING_MEMBER(ALLOW_CORE_THREAD_TIME_OUT)},
        {SETTING_MEMBER(WORKER_COMMAND), SETTING_MEMBER(USER)},
        {SETTING_MEMBER(ALLOW_USERS)},
        {SETTING_MEMBER(ALLOW_GROUPS)},
    };

    const SettingsSources sources = {file->name, 1, &file->settings, &(Settings){}, file->system};

    for (size_t i = 0; i < ELEMENTSOF(groups); i++) {
        _cleanup_(effective_settings_unrefp) EffectiveSettings *effective = NULL;
        Error error;
        if (effective_settings_new(&sources, groups[i], &effective, &error) < 0) {
            file->is_valid = false;
            report_last_assignment(file, groups[i], error.message, errors);
        }
    }
}
