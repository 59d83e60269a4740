/* An executor's settings: one table that serves the bus, the files, the store and executorctl. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "basic/buffer.h"
#include "errors.h"

typedef enum SettingId {
    SETTING_CORE_POOL_SIZE,
    SETTING_MAXIMUM_POOL_SIZE,
    SETTING_KEEP_ALIVE_TIME,
    SETTING_ALLOW_CORE_THREAD_TIME_OUT,
    SETTING_QUEUE_CAPACITY,
    SETTING_GROWTH,
    SETTING_REJECTION_POLICY,
    SETTING_NICE,
    SETTING_TASK_TIMEOUT,
    SETTING_KILL_GRACE,
    SETTING_ENVIRONMENT,
    SETTING_WORKING_DIRECTORY,
    SETTING_OUTPUT_LIMIT,
    SETTING_HISTORY_LIMIT,
    SETTING_HISTORY_AGE,
    SETTING_HISTORY_BYTES,
    SETTING_EPHEMERAL,
    SETTING_WORKER_COMMAND,
    SETTING_WORKER_PROTOCOL,
    SETTING_WORKER_MAX_TASKS,
    SETTING_LAUNCHER,
    SETTING_USER,
    SETTING_ALLOW_USERS,
    SETTING_ALLOW_GROUPS,
    SETTING_EXIT_TYPE,
    SETTING_COUNT,
} SettingId;

/* All zeroes is the empty set. */
typedef struct SettingSet {
    bool contains[SETTING_COUNT];
} SettingSet;

/* For initializers: (SettingSet){SETTING_MEMBER(NICE), SETTING_MEMBER(USER)} */
#define SETTING_MEMBER(name) .contains[SETTING_##name] = true

typedef enum SettingType {
    SETTING_TYPE_BOOLEAN,  /* b */
    SETTING_TYPE_COUNT,    /* u, where UINT32_MAX is "infinity" */
    SETTING_TYPE_INTEGER,  /* i */
    SETTING_TYPE_TIMESPAN, /* t */
    SETTING_TYPE_SIZE,     /* t */
    SETTING_TYPE_CHOICE,   /* s on the bus, held as the number of the choice */
    SETTING_TYPE_TEXT,     /* s */
    SETTING_TYPE_STRV,     /* as */
} SettingType;

/* The choices, in the order of their names. */
enum {
    GROWTH_AUTO,
    GROWTH_QUEUE_FIRST,
    GROWTH_THREADS_FIRST
};
enum {
    POLICY_ABORT,
    POLICY_CALLER_RUNS,
    POLICY_DISCARD,
    POLICY_DISCARD_OLDEST,
    POLICY_BLOCK
};
enum {
    PROTOCOL_FRAMES,
    PROTOCOL_LINES
};

#define POOL_SIZE_MAX 10000

/* The setting's type selects the member. NULL is the empty text and the empty list. */
typedef struct SettingValue {
    union {
        uint64_t number;
        int64_t integer;
    };
    char *text;
    char **strv;
    char *origin; /* the configuration file that last assigned it, or NULL; not compared or merged */
} SettingValue;

typedef struct SettingInfo {
    const char *name; /* on the bus */
    const char *key;  /* in files and on the command line */
    SettingType type;
    uint64_t initial;           /* the pool sizes' defaults are computed by the daemon */
    int64_t minimum, maximum;   /* for counts and integers */
    const char *const *choices; /* NULL-terminated */
    int (*check)(const SettingValue *value, Error *error);
    bool accumulates;      /* see settings_parse() */
    bool restarts_workers; /* a change replaces the warm workers */
    bool affects_history;  /* a change applies the history limits again */
    bool is_system_only;   /* the user service rejects a value */

    /* In the system service. */
    bool is_tuning; /* polkit's "tune" may change it; the rest need "manage" */
    bool is_secret; /* only root may read it */
} SettingInfo;

extern const SettingInfo setting_table[SETTING_COUNT];

/* Some or all of the settings. It owns their texts; all zeroes is the empty set. */
typedef struct Settings {
    SettingSet present;
    SettingValue values[SETTING_COUNT];
} Settings;

static inline bool settings_contain(const Settings *settings, SettingId id) {
    return settings->present.contains[id];
}

/* Calls that take an Error return 0 or more, or a negative errno with the error filled in. */

/* Returns the id for an exact bus name. */
int setting_from_name(const char *name, Error *error);

/* Returns the id for a key or a bus name, in any letter case. */
int setting_from_key(const char *key, Error *error);

/* Returns the number of a choice. */
int setting_choice_from_name(SettingId id, const char *name, Error *error);

/* Checks `value` and moves it into `settings`. The value is left empty either way. */
int settings_put(Settings *settings, SettingId id, SettingValue *value, Error *error);

/* Parses a value as written in a file, checks it and stores it. As in a systemd unit, it replaces an earlier
 * one, or adds to it if that is a list of entries; the empty text resets such a list. */
int settings_parse(Settings *settings, const char *key, const char *text, Error *error);

/* Appends text that settings_parse() reads back as the same value. Returns 0 or -ENOMEM. */
int setting_format(Buffer *out, SettingId id, const SettingValue *value);

bool setting_equal(const SettingValue *a, const SettingValue *b);

/* Copies the values present in `from` over `settings`. Returns 0, or -ENOMEM with only some copied. */
int settings_merge(Settings *settings, const Settings *from);

void settings_unset(Settings *settings, SettingId id);
void setting_value_clear(SettingValue *value);
void settings_clear(Settings *settings);

/* Letters, digits and "-_.", starting with a letter or digit. */
int executor_name_check(const char *name, Error *error);

/* Checks one NAME=VALUE. */
int environment_entry_check(const char *entry, Error *error);
