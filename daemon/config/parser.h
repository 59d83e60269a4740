/* Parses an executor's configuration file and its drop-ins. */
#pragma once

#include "contract/settings.h"

typedef struct ConfigFile {
    const char *name; /* the executor's */
    const char *path; /* NAME.conf, or NAME.conf.d if there are only drop-ins */
    bool system;      /* read for the system service */
    bool is_valid;
    Settings settings;             /* each with its origin */
    unsigned lines[SETTING_COUNT]; /* the line of each setting's last assignment, in its origin */
} ConfigFile;

/* Appends "PATH:LINE: text", or "PATH: text" if `line` is 0, unless the list is at its limit. */
void config_add_message(char ***messages, const char *path, unsigned line, const char *text);

/* Adds the assignments in `path` to file->settings. An error clears file->is_valid and is appended to
 * *errors. */
void config_parse_file(ConfigFile *file, const char *path, bool is_drop_in, char ***errors);

/* Reports conflicting settings in the same way. Call it after the last drop-in is parsed. */
void config_check_consistency(ConfigFile *file, char ***errors);
