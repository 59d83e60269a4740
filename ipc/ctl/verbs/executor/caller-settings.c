/* A worker inherits nothing from the caller, so the variables that select its interpreter and modules are
 * recorded in Environment. The variable RECORDED_NAMES lists them, to distinguish them from variables that
 * the user set. The user's take precedence; only recorded ones change with WorkerCommand. */
#include "caller-settings.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "basic/argv.h"
#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "contract/errors.h"
#include "contract/settings.h"
#include "format/allocation.h"
#include "options/environment.h"
#include "options/global-options.h"

#define RECORDED_NAMES "EXECUTORCTL_RECORDED"
#define STANDARD_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
#define PYTHON_ADAPTER "executord-python"

/* Each value is a path or a colon-separated list of paths. */
static const char *const recorded_variables[] = {
    "PATH", "PYTHONPATH", "PYTHONHOME", "LD_LIBRARY_PATH", "VIRTUAL_ENV", "CONDA_PREFIX"};

/* Does not resolve symbolic links, because a virtualenv's python3 is one. The caller frees the result. */
static char *make_absolute(const char *path) {
    _cleanup_free_ char *directory = path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *absolute;
    check_oom(asprintf(&absolute, "%s%s%s", directory ?: "", directory && *path ? "/" : "", path));
    return absolute;
}

static char *make_list_absolute(const char *paths) {
    _cleanup_free_ char *copy = check_alloc(strdup(paths));
    Buffer list = {};
    for (char *rest = copy; rest;) {
        _cleanup_free_ char *absolute = make_absolute(strsep(&rest, ":"));
        check_oom(buffer_printf(&list, "%s%s", absolute, rest ? ":" : ""));
    }
    return list.data;
}

static bool is_program(const char *path) {
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

/* The absolute path that a shell with the PATH `paths` would execute, or NULL. The caller frees it. */
static char *find_program(const char *name, const char *paths) {
    if (strchr(name, '/'))
        return is_program(name) ? make_absolute(name) : NULL;
    _cleanup_free_ char *directories = make_list_absolute(paths);
    for (char *rest = directories; rest;) {
        _cleanup_free_ char *path = NULL;
        check_oom(asprintf(&path, "%s/%s", strsep(&rest, ":"), name));
        if (is_program(path))
            return TAKE_PTR(path);
    }
    return NULL;
}

static char *find_caller_program(const char *name) {
    return find_program(name, getenv("PATH") ?: STANDARD_PATH);
}

/* Also returns NULL if STANDARD_PATH resolves `name` to the same program. */
static char *find_nonstandard_program(const char *name) {
    _cleanup_free_ char *caller_path = find_caller_program(name),
                        *standard = find_program(name, STANDARD_PATH);
    return caller_path && (strchr(name, '/') || !standard || strcmp(caller_path, standard) != 0)
               ? TAKE_PTR(caller_path)
               : NULL;
}

/* Whether the script starts with "#!/usr/bin/env INTERPRETER". */
static bool read_env_interpreter(const char *script, char interpreter[static 256]) {
    char line[256] = {}, extra;
    _cleanup_close_ int fd = open(script, O_RDONLY | O_CLOEXEC);
    if (read(fd, line, sizeof(line) - 1) < 0)
        return false;
    line[strcspn(line, "\n")] = '\0';
    return sscanf(line, "#! /usr/bin/env %255s %c", interpreter, &extra) == 1;
}

static void append_assignment(char ***assignments, SettingId id, const char *value) {
    _cleanup_free_ char *assignment = NULL;
    check_oom(asprintf(&assignment, "%s=%s", setting_table[id].key, value));
    check_oom(strv_append(assignments, assignment));
}

/* The value is `interpreter` and `program`, each unless NULL, followed by `argv`. */
static void append_argv_assignment(char ***assignments, SettingId id, const char *interpreter,
                                   const char *program, char *const *argv) {
    _cleanup_strv_free_ char **all = NULL;
    if (interpreter)
        check_oom(strv_append(&all, interpreter));
    if (program)
        check_oom(strv_append(&all, program));
    STRV_FOREACH(argument, argv)
        check_oom(strv_append(&all, *argument));
    _cleanup_(buffer_clear) Buffer value = {};
    check_oom(argv_join(&value, all));
    append_assignment(assignments, id, value.data ?: "");
}

/* A launcher runs with each task's PATH, so its program and interpreter are stored as absolute paths. */
static void append_resolved_command(char ***assignments, SettingId id, char *const *argv) {
    char name[256];
    _cleanup_free_ char *program = find_nonstandard_program(argv[0]);
    _cleanup_free_ char *interpreter =
        program && read_env_interpreter(program, name) ? find_nonstandard_program(name) : NULL;
    append_argv_assignment(assignments, id, interpreter, program ?: argv[0], argv + 1);
}

/* A distribution may have set the shebang of PYTHON_ADAPTER to the system interpreter; the caller's python3
 * is then prepended. */
static void append_worker_command(char ***assignments, char *const *argv) {
    char name[256];
    _cleanup_free_ char *adapter =
        strcmp(basename(argv[0]), PYTHON_ADAPTER) == 0 ? find_caller_program(argv[0]) : NULL;
    _cleanup_free_ char *interpreter =
        adapter && !read_env_interpreter(adapter, name) ? find_nonstandard_program("python3") : NULL;
    append_argv_assignment(assignments, SETTING_WORKER_COMMAND, interpreter, interpreter ? adapter : argv[0],
                           argv + 1);
}

/* A `path` that starts with an unexpanded "~" is passed unchanged, for the service to reject. */
static void append_directory(char ***assignments, const char *path) {
    bool is_relative = !strchr("/~", path[0]);
    _cleanup_free_ char *absolute = !is_relative ? NULL : realpath(path, NULL) ?: make_absolute(path);
    append_assignment(assignments, SETTING_WORKING_DIRECTORY, absolute ?: path);
}

/* Whether `argument` is a relative path, FILE:FUNCTION or MODULE:FUNCTION that exists in the current
 * directory.
 */
static bool is_local_file_reference(const char *argument) {
    char path[PATH_MAX];
    int length = (int)strcspn(argument, ":"), package_length = (int)strcspn(argument, ".:");
    if (argument[0] == '/' || length == 0)
        return false;
    snprintf(path, sizeof(path), "%.*s", length, argument);
    if (access(path, F_OK) == 0)
        return true;
    snprintf(path, sizeof(path), "%.*s.py", package_length, argument);
    if (access(path, F_OK) == 0)
        return true;
    snprintf(path, sizeof(path), "%.*s/", package_length, argument);
    return package_length > 0 && access(path, F_OK) == 0;
}

static bool needs_current_directory(char *const *command) {
    STRV_FOREACH(argument, command)
        if ((argument != command || strchr(*argument, '/')) && is_local_file_reference(*argument))
            return true;
    return false;
}

static bool is_recorded(char *const *environment, const char *name) {
    const char *names = environment_get(environment, RECORDED_NAMES) ?: "";
    for (size_t length; *names; names += length + (names[length] == ',')) {
        length = strcspn(names, ",");
        if (length == strlen(name) && strncmp(names, name, length) == 0)
            return true;
    }
    return false;
}

/* Adds the recorded_variables of `source` that `environment` does not define. */
static void record_variables(char ***environment, char *const *source) {
    _cleanup_(buffer_clear) Buffer names = {};
    for (size_t i = 0; i < ELEMENTSOF(recorded_variables); i++) {
        const char *name = recorded_variables[i], *value = environment_get(source, name);
        if (!value || !*value || environment_get(*environment, name))
            continue;
        _cleanup_free_ char *absolute = make_list_absolute(value);
        environment_set(environment, name, absolute);
        check_oom(buffer_printf(&names, "%s%s", names.data ? "," : "", name));
    }
    if (names.data)
        environment_set(environment, RECORDED_NAMES, names.data);
}

/* Moves the recorded variables out of `environment`, and returns them. */
static char **take_recorded_variables(char **environment) {
    char **recorded = NULL;
    for (size_t i = 0; i < ELEMENTSOF(recorded_variables); i++) {
        const char *name = recorded_variables[i], *value = environment_get(environment, name);
        if (value && is_recorded(environment, name)) {
            environment_set(&recorded, name, value);
            environment_unset(environment, name);
        }
    }
    environment_unset(environment, RECORDED_NAMES);
    return recorded;
}

/* The settings that one command line assigns. */
typedef struct AssignedSettings {
    bool has_worker_command, has_environment, has_directory;
    char **worker_command, **environment;
    bool is_environment_hidden; /* the current Environment is unreadable, so it cannot be extended */
} AssignedSettings;

static void assigned_settings_clear(AssignedSettings *assigned) {
    strv_free(assigned->worker_command);
    strv_free(assigned->environment);
}

/* An invalid `assignment` is copied unchanged, for the library to reject. */
static void resolve_assignment(const char *assignment, AssignedSettings *assigned, char ***resolved) {
    _cleanup_free_ char *key = check_alloc(strndup(assignment, strcspn(assignment, "=")));
    _cleanup_strv_free_ char **argv = NULL;
    const char *equals = strchr(assignment, '=');
    int id = equals ? setting_from_key(key, &(Error){}) : -1;
    if (id >= 0 && setting_table[id].type == SETTING_TYPE_STRV && argv_split(equals + 1, &argv) < 0)
        id = -1;

    bool has_arguments = argv && argv[0];
    if (id == SETTING_WORKING_DIRECTORY)
        append_directory(resolved, equals + 1);
    else if (has_arguments &&
             (id == SETTING_LAUNCHER || (id == SETTING_WORKER_COMMAND && assigned->is_environment_hidden)))
        append_resolved_command(resolved, id, argv);
    else if (id == SETTING_WORKER_COMMAND && has_arguments)
        append_worker_command(resolved, argv);
    else
        check_oom(strv_append(resolved, assignment));

    assigned->has_directory |= id == SETTING_WORKING_DIRECTORY;
    if (id == SETTING_WORKER_COMMAND) {
        assigned->has_worker_command = true;
        argv = TAKE(assigned->worker_command, argv);
    } else if (id == SETTING_ENVIRONMENT) {
        assigned->has_environment = true;
        if (!has_arguments)
            assigned->environment = strv_free(assigned->environment);
        STRV_FOREACH(argument, argv)
            check_oom(strv_append(&assigned->environment, *argument));
    }
}

/* A non-empty WorkerCommand records the caller's variables, and an empty one removes them. A non-empty
 * Environment keeps the recorded variables. */
static void resolve_environment(const AssignedSettings *assigned, char *const *current, char ***resolved) {
    _cleanup_strv_free_ char **kept = NULL, **environment = NULL;
    check_oom(strv_copy(current, &kept));
    _cleanup_strv_free_ char **recorded = take_recorded_variables(kept);
    check_oom(strv_copy(assigned->has_environment ? assigned->environment : kept, &environment));

    if (strv_length(assigned->worker_command) > 0)
        record_variables(&environment, environ);
    else if (!assigned->has_worker_command && assigned->environment)
        record_variables(&environment, recorded);

    if (strv_equal(environment, assigned->has_environment ? assigned->environment : current))
        return;
    append_assignment(resolved, SETTING_ENVIRONMENT, ""); /* resets the earlier assignments */
    if (strv_length(environment) > 0)
        append_argv_assignment(resolved, SETTING_ENVIRONMENT, NULL, NULL, environment);
}

char **caller_settings_resolve(char *const *assignments, const ExecutorInfo *current) {
    _cleanup_(assigned_settings_clear) AssignedSettings assigned = {};
    const ExecutorSetting *environment = current ? &current->settings[SETTING_ENVIRONMENT] : NULL;
    assigned.is_environment_hidden =
        current && uses_system_service() && geteuid() != 0 && strcmp(environment->origin, "default") != 0;
    char **resolved = NULL;
    STRV_FOREACH(assignment, assignments)
        resolve_assignment(*assignment, &assigned, &resolved);

    if (assigned.has_environment || (assigned.has_worker_command && !assigned.is_environment_hidden))
        resolve_environment(&assigned, current ? environment->words : NULL, &resolved);
    bool has_directory =
        assigned.has_directory || (current && *current->settings[SETTING_WORKING_DIRECTORY].text);
    if (!has_directory && needs_current_directory(assigned.worker_command))
        append_directory(&resolved, ".");
    return resolved;
}
