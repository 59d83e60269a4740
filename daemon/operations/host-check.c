#include "host-check.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "basic/strv.h"

#define ARGUMENT_PAGES_MAX 32 /* the kernel's MAX_ARG_STRLEN */

/* Returns 0 if `path` has the file type `type` and the execute permission, or a negative errno. */
static int check_path(const char *path, mode_t type) {
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    if ((status.st_mode & S_IFMT) != type)
        return type == S_IFDIR ? -ENOTDIR : -EACCES;
    return access(path, X_OK) < 0 ? -errno : 0;
}

static int check_directory(const char *path, Error *error) {
    int r = path && *path ? check_path(path, S_IFDIR) : 0;
    return r < 0 ? error_set(error, ERROR_INVALID_ARGS, "Cannot change to '%.200s': %s.", path, strerror(-r))
                 : 0;
}

static const char *get_search_path(const Context *context, const EffectiveSettings *effective) {
    const char *path = context->system ? DEFAULT_PATH : getenv("PATH") ?: DEFAULT_PATH;
    STRV_FOREACH(entry, SETTING_OF(effective, ENVIRONMENT).strv)
        if (strncmp(*entry, "PATH=", strlen("PATH=")) == 0)
            path = *entry + strlen("PATH=");
    return path;
}

/* A relative `path` is resolved against `directory`. If that is NULL, each task chooses it, so the check
 * passes. */
static int check_executable(const char *directory, const char *path) {
    if (path[0] == '/')
        return check_path(path, S_IFREG);
    _cleanup_(buffer_clear) Buffer absolute = {};
    return directory
               ? buffer_printf(&absolute, "%s/%s", directory, path) ?: check_path(absolute.data, S_IFREG)
               : 0;
}

static bool is_in_search_path(const char *search_path, const char *directory, const char *name) {
    for (const char *entry = search_path;; entry += strcspn(entry, ":") + 1) {
        int length = (int)strcspn(entry, ":");
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%.*s%s%s", length, entry, length > 0 ? "/" : "", name);
        if (check_executable(directory, path) == 0)
            return true;
        if (!entry[length])
            return false;
    }
}

static int check_program(const Context *context, const EffectiveSettings *effective, char *const *argv,
                         Error *error) {
    if (!argv || !argv[0])
        return 0;

    _cleanup_(identity_clear) Identity user = {};
    const char *directory = NULL, *configured = SETTING_OF(effective, WORKING_DIRECTORY).text;
    if (uses_warm_workers(effective)) {
        if (context->system)
            identity_look_up(SETTING_OF(effective, USER).text ?: "", 0, &user, &(Error){});
        directory = configured && *configured ? configured : context->system ? user.home : context->self.home;
    }

    if (strchr(argv[0], '/')) {
        int r = check_executable(directory, argv[0]);
        return r < 0 ? error_set(error, ERROR_INVALID_ARGS, "Cannot run '%.200s': %s.", argv[0], strerror(-r))
                     : 0;
    }
    const char *search_path = get_search_path(context, effective);
    if (!is_in_search_path(search_path, directory, argv[0]))
        return error_set(error, ERROR_INVALID_ARGS, "'%.200s' is not in PATH=%.400s; give its full path.",
                         argv[0], search_path);
    return 0;
}

static int check_argument_sizes(const EffectiveSettings *effective, SettingId id, Error *error) {
    static const SettingId lists[] = {SETTING_ENVIRONMENT, SETTING_LAUNCHER, SETTING_WORKER_COMMAND};
    size_t argument_limit = ARGUMENT_PAGES_MAX * (size_t)sysconf(_SC_PAGESIZE), total = 0;
    STRV_FOREACH(argument, effective->settings.values[id].strv)
        if (strlen(*argument) >= argument_limit)
            return error_set(error, ERROR_LIMITS_EXCEEDED,
                             "A word has %zu bytes; execve() takes fewer than %zu.", strlen(*argument),
                             argument_limit);

    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        STRV_FOREACH(argument, effective->settings.values[lists[i]].strv)
            total += strlen(*argument) + 1 + sizeof(char *);
    if (effective->settings.values[id].strv && total > (size_t)sysconf(_SC_ARG_MAX))
        return error_set(
            error, ERROR_LIMITS_EXCEEDED,
            "Environment, Launcher and WorkerCommand have %zu bytes together; execve() takes %ld.", total,
            sysconf(_SC_ARG_MAX));
    return 0;
}

/* Trying it covers both RLIMIT_NICE and CAP_SYS_NICE. */
static int check_nice(int64_t nice, Error *error) {
    if (nice < 0 && setpriority(PRIO_PROCESS, 0, (int)nice) < 0)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "This user may not set the nice value %" PRId64 "; see `nice` in limits.conf(5).",
                         nice);
    return 0;
}

static int check_user(const char *name, Error *error) {
    _cleanup_(identity_clear) Identity user = {};
    return name && *name ? identity_look_up(name, 0, &user, error) : 0;
}

static int check_names(char *const *names, int (*check)(const char *name, Error *error), Error *error) {
    int r = 0;
    STRV_FOREACH(name, names)
        if (r >= 0)
            r = check(*name, error);
    return r;
}

int host_check_setting(const Context *context, const EffectiveSettings *effective, SettingId id,
                       Error *error) {
    const SettingValue *value = &effective->settings.values[id];
    switch (id) {
    case SETTING_NICE:
        return check_nice(value->integer, error);
    case SETTING_WORKING_DIRECTORY:
        return check_directory(value->text, error);
    case SETTING_ENVIRONMENT:
        return check_argument_sizes(effective, id, error);
    case SETTING_LAUNCHER:
        return check_argument_sizes(effective, id, error)
                   ?: check_program(context, effective, value->strv, error);
    case SETTING_WORKER_COMMAND:
        /* A launcher may run it in a container or on another machine. */
        if (strv_length(SETTING_OF(effective, LAUNCHER).strv) > 0)
            return check_argument_sizes(effective, id, error);
        return check_argument_sizes(effective, id, error)
                   ?: check_program(context, effective, value->strv, error);
    case SETTING_USER:
        return check_user(value->text, error);
    case SETTING_ALLOW_USERS:
        return check_names(value->strv, check_user, error);
    case SETTING_ALLOW_GROUPS:
        return check_names(value->strv, identity_check_group, error);
    default:
        return 0;
    }
}
