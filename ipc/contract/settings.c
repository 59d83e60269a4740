#include "settings.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "basic/argv.h"
#include "basic/clock.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "basic/units.h"
#include "names.h"

int environment_entry_check(const char *entry, Error *error) {
    if (entry[0] == '=' || !strchr(entry, '='))
        return error_set(error, ERROR_INVALID_ARGS, "Environment: '%.80s' is not of the form NAME=VALUE.",
                         entry);
    return 0;
}

static int check_environment(const SettingValue *value, Error *error) {
    STRV_FOREACH(entry, value->strv)
        if (environment_entry_check(*entry, error) < 0)
            return -EINVAL;
    return 0;
}

static int check_directory(const SettingValue *value, Error *error) {
    if (value->text && value->text[0] && (value->text[0] != '/' || strlen(value->text) >= PATH_MAX))
        return error_set(error, ERROR_INVALID_ARGS, "WorkingDirectory: '%.200s' is not an absolute path.",
                         value->text);
    return 0;
}

static int check_command(const SettingValue *value, Error *error) {
    if (value->strv && value->strv[0] && !value->strv[0][0])
        return error_set(error, ERROR_INVALID_ARGS,
                         "A command's first argument, the program, cannot be empty.");
    return 0;
}

#define NAMED(text, kind) .name = (text), .key = (text), .type = SETTING_TYPE_##kind
#define SPAN(text) .name = text "USec", .key = (text), .type = SETTING_TYPE_TIMESPAN
#define CHOICES(...)                                                                                         \
    .choices = (const char *const[]) {                                                                       \
        __VA_ARGS__, NULL                                                                                    \
    }

const SettingInfo setting_table[SETTING_COUNT] = {
    [SETTING_CORE_POOL_SIZE] = {NAMED("CorePoolSize", COUNT), .maximum = POOL_SIZE_MAX, .is_tuning = true},
    [SETTING_MAXIMUM_POOL_SIZE] = {NAMED("MaximumPoolSize", COUNT), .minimum = 1, .maximum = POOL_SIZE_MAX,
                                   .is_tuning = true},
    [SETTING_KEEP_ALIVE_TIME] = {SPAN("KeepAliveTime"), .initial = USEC_PER_MINUTE, .is_tuning = true},
    [SETTING_ALLOW_CORE_THREAD_TIME_OUT] = {NAMED("AllowCoreThreadTimeOut", BOOLEAN), .is_tuning = true},
    [SETTING_QUEUE_CAPACITY] = {NAMED("QueueCapacity", COUNT), .initial = UINT32_MAX, .maximum = UINT32_MAX,
                                .is_tuning = true},
    [SETTING_GROWTH] = {NAMED("Growth", CHOICE), CHOICES("auto", "queue-first", "threads-first"),
                        .is_tuning = true},
    [SETTING_REJECTION_POLICY] = {NAMED("RejectionPolicy", CHOICE),
                                  CHOICES("abort", "caller-runs", "discard", "discard-oldest", "block"),
                                  .is_tuning = true},
    [SETTING_NICE] = {NAMED("Nice", INTEGER), .minimum = -20, .maximum = 19, .restarts_workers = true},
    [SETTING_TASK_TIMEOUT] = {SPAN("TaskTimeout"), .initial = USEC_INFINITY},
    [SETTING_KILL_GRACE] = {SPAN("KillGrace"), .initial = 5 * USEC_PER_SEC, .restarts_workers = true},
    [SETTING_ENVIRONMENT] = {NAMED("Environment", STRV), .check = check_environment, .accumulates = true,
                             .is_secret = true, .restarts_workers = true},
    [SETTING_WORKING_DIRECTORY] = {NAMED("WorkingDirectory", TEXT), .check = check_directory,
                                   .restarts_workers = true},
    [SETTING_OUTPUT_LIMIT] = {NAMED("OutputLimit", SIZE), .initial = UINT64_C(1) << 30},
    [SETTING_HISTORY_LIMIT] = {NAMED("HistoryLimit", COUNT), .initial = 100000, .maximum = UINT32_MAX,
                               .affects_history = true},
    [SETTING_HISTORY_AGE] = {SPAN("HistoryAge"), .initial = 30 * USEC_PER_DAY, .affects_history = true},
    [SETTING_HISTORY_BYTES] = {NAMED("HistoryBytes", SIZE), .initial = UINT64_C(10) << 30,
                               .affects_history = true},
    [SETTING_EPHEMERAL] = {NAMED("Ephemeral", BOOLEAN), .affects_history = true},
    [SETTING_WORKER_COMMAND] = {NAMED("WorkerCommand", STRV), .check = check_command,
                                .restarts_workers = true},
    [SETTING_WORKER_PROTOCOL] = {NAMED("WorkerProtocol", CHOICE), CHOICES("frames", "lines"),
                                 .restarts_workers = true},
    [SETTING_WORKER_MAX_TASKS] = {NAMED("WorkerMaxTasks", COUNT), .initial = UINT32_MAX, .minimum = 1,
                                  .maximum = UINT32_MAX},
    [SETTING_LAUNCHER] = {NAMED("Launcher", STRV), .check = check_command, .restarts_workers = true},
    [SETTING_USER] = {NAMED("User", TEXT), .restarts_workers = true, .is_system_only = true},
    [SETTING_ALLOW_USERS] = {NAMED("AllowUsers", STRV), .accumulates = true, .is_system_only = true},
    [SETTING_ALLOW_GROUPS] = {NAMED("AllowGroups", STRV), .accumulates = true, .is_system_only = true},
    [SETTING_EXIT_TYPE] = {NAMED("ExitType", CHOICE), CHOICES("session", "main")},
};

static int find_by_key(const char *key) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (strcasecmp(setting_table[id].key, key) == 0 || strcasecmp(setting_table[id].name, key) == 0)
            return (int)id;
    return -1;
}

int setting_from_key(const char *key, Error *error) {
    int id = find_by_key(key);
    if (id < 0)
        return error_set(error, ERROR_INVALID_ARGS, "Unknown setting '%.80s'; `executorctl show` lists them.",
                         key);
    return id;
}

int setting_from_name(const char *name, Error *error) {
    int id = setting_from_key(name, error);
    if (id >= 0 && strcmp(setting_table[id].name, name) != 0)
        return error_set(error, ERROR_INVALID_ARGS, "Unknown setting '%s'; on the bus it is %s.", name,
                         setting_table[id].name);
    return id;
}

int setting_choice_from_name(SettingId id, const char *name, Error *error) {
    const SettingInfo *info = &setting_table[id];
    int choice = text_lookup(info->choices, strv_length((char *const *)info->choices), name);
    if (choice >= 0)
        return choice;

    _cleanup_(buffer_clear) Buffer choices = {};
    if (argv_join(&choices, (char *const *)info->choices) < 0)
        return error_no_memory(error);
    return error_set(error, ERROR_INVALID_ARGS, "%s: '%.80s' is not one of: %s.", info->key, name,
                     choices.data);
}

static int set_range_error(const SettingInfo *info, Error *error) {
    return error_set(error, ERROR_INVALID_ARGS, "%s must be an integer from %" PRId64 " to %" PRId64 "%s.",
                     info->key, info->minimum, info->maximum,
                     info->maximum == UINT32_MAX ? ", or infinity" : "");
}

static int check_value(const SettingInfo *info, const SettingValue *value, Error *error) {
    bool ranged = info->type == SETTING_TYPE_COUNT || info->type == SETTING_TYPE_INTEGER;
    if (ranged && (value->integer < info->minimum || value->integer > info->maximum))
        return set_range_error(info, error);

    size_t bytes = 0;
    STRV_FOREACH(item, value->strv)
        bytes += strlen(*item) + 1;
    if (bytes > NULSTR_BYTES_MAX)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "%s has %zu bytes; the limit is %u.", info->key, bytes,
                         NULSTR_BYTES_MAX);
    return info->check ? info->check(value, error) : 0;
}

static void store_value(Settings *settings, SettingId id, SettingValue *value) {
    setting_value_clear(&settings->values[id]);
    settings->values[id] = TAKE(*value, (SettingValue){});
    settings->present.contains[id] = true;
}

int settings_put(Settings *settings, SettingId id, SettingValue *value, Error *error) {
    int r = check_value(&setting_table[id], value, error);
    if (r < 0)
        setting_value_clear(value);
    else
        store_value(settings, id, value);
    return r;
}

static int set_syntax_error(const SettingInfo *info, const char *text, const char *expected, Error *error) {
    return error_set(error, ERROR_INVALID_ARGS, "%s: '%.80s' is not %s.", info->key, text, expected);
}

static int parse_value(SettingId id, const char *text, SettingValue *value, Error *error) {
    const SettingInfo *info = &setting_table[id];
    bool boolean;
    int r;

    switch (info->type) {
    case SETTING_TYPE_BOOLEAN:
        if (parse_boolean(text, &boolean) < 0)
            return set_syntax_error(info, text, "yes or no", error);
        value->number = boolean;
        return 0;
    case SETTING_TYPE_COUNT:
    case SETTING_TYPE_INTEGER:
        if (strcasecmp(text, "infinity") == 0) {
            value->number = UINT32_MAX;
            return 0;
        }
        r = parse_integer(text, info->minimum, info->maximum, &value->integer);
        if (r == -EINVAL)
            return set_syntax_error(info, text, "an integer", error);
        return r < 0 ? set_range_error(info, error) : 0;
    case SETTING_TYPE_TIMESPAN:
        r = parse_timespan(text, &value->number);
        return r < 0 ? set_syntax_error(info, text, "a time span such as 500ms, 90s, 1h 30min or infinity",
                                        error)
                     : 0;
    case SETTING_TYPE_SIZE:
        r = parse_size(text, &value->number);
        return r < 0 ? set_syntax_error(info, text, "a size such as 4096, 64K, 10G or infinity", error) : 0;
    case SETTING_TYPE_CHOICE:
        value->integer = setting_choice_from_name(id, text, error);
        return value->integer < 0 ? (int)value->integer : 0;
    case SETTING_TYPE_TEXT:
        value->text = strdup(text);
        return value->text ? 0 : error_no_memory(error);
    default:
        r = argv_split(text, &value->strv);
        if (r == -EINVAL)
            return set_syntax_error(
                info, text, "a list of strings: it has an unterminated quote or a trailing backslash", error);
        return r < 0 ? error_no_memory(error) : 0;
    }
}

int settings_parse(Settings *settings, const char *key, const char *text, Error *error) {
    int id = setting_from_key(key, error);
    if (id < 0)
        return id;

    const SettingInfo *info = &setting_table[id];
    if (!text_is_bus_string(text, strlen(text)))
        return set_syntax_error(info, text, "UTF-8", error);

    /* A number without a unit means seconds, although the bus name ends in USec: require a unit. */
    int64_t unitless;
    if (strcasecmp(key, info->key) != 0 && parse_integer(text, 1, INT64_MAX, &unitless) >= 0)
        return error_set(error, ERROR_INVALID_ARGS, "%s: give a unit, as in %s=%" PRId64 "us.", info->name,
                         info->key, unitless);

    _cleanup_(buffer_clear) Buffer combined = {};
    if (info->accumulates && *text &&
        (argv_join(&combined, settings->values[id].strv) < 0 ||
         buffer_printf(&combined, "%s%s", combined.size ? " " : "", text) < 0))
        return error_no_memory(error);

    SettingValue value = {};
    int r = parse_value(id, combined.data ?: text, &value, error);
    return r < 0 ? r : settings_put(settings, id, &value, error);
}

int setting_format(Buffer *out, SettingId id, const SettingValue *value) {
    char text[UNITS_TEXT_MAX];

    switch (setting_table[id].type) {
    case SETTING_TYPE_BOOLEAN:
        return buffer_printf(out, "%s", value->number ? "yes" : "no");
    case SETTING_TYPE_COUNT:
    case SETTING_TYPE_INTEGER:
        return value->number == UINT32_MAX ? buffer_printf(out, "infinity")
                                           : buffer_printf(out, "%" PRId64, value->integer);
    case SETTING_TYPE_TIMESPAN:
        return buffer_printf(out, "%s", format_timespan(text, value->number));
    case SETTING_TYPE_SIZE:
        return buffer_printf(out, "%s", format_size(text, value->number));
    case SETTING_TYPE_CHOICE:
        return buffer_printf(out, "%s", setting_table[id].choices[value->number]);
    case SETTING_TYPE_TEXT:
        return buffer_printf(out, "%s", value->text ?: "");
    default:
        return argv_join(out, value->strv);
    }
}

bool setting_equal(const SettingValue *a, const SettingValue *b) {
    return a->number == b->number && strcmp(a->text ?: "", b->text ?: "") == 0 &&
           strv_equal(a->strv, b->strv);
}

int settings_merge(Settings *settings, const Settings *from) {
    for (SettingId id = 0; id < SETTING_COUNT; id++) {
        if (!settings_contain(from, id))
            continue;
        const SettingValue *value = &from->values[id];
        SettingValue copy = {.number = value->number};
        if (value->text) {
            copy.text = strdup(value->text);
            if (!copy.text)
                return -ENOMEM;
        } else if (value->strv && strv_copy(value->strv, &copy.strv) < 0) {
            return -ENOMEM;
        }
        store_value(settings, id, &copy);
    }
    return 0;
}

void settings_unset(Settings *settings, SettingId id) {
    setting_value_clear(&settings->values[id]);
    settings->present.contains[id] = false;
}

void setting_value_clear(SettingValue *value) {
    free(value->origin);
    free(value->text);
    strv_free(value->strv);
    *value = (SettingValue){};
}

void settings_clear(Settings *settings) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        setting_value_clear(&settings->values[id]);
    settings->present = (SettingSet){};
}

int executor_name_check(const char *name, Error *error) {
    size_t length = strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.");
    if (name[length] || length > NAME_BYTES_MAX || !isalnum((unsigned char)name[0]))
        return error_set(
            error, ERROR_INVALID_ARGS,
            "'%.80s' is not an executor name: use up to %u letters, digits and \"-_.\", starting "
            "with a letter or digit.",
            name, NAME_BYTES_MAX);
    return 0;
}
