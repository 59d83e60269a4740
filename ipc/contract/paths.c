#include "paths.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "basic/cleanup.h"

static int join_paths(const char *base, const char *suffix, char **ret) {
    char *path;
    if (asprintf(&path, "%s%s", base, suffix) < 0)
        return -ENOMEM;
    *ret = path;
    return 0;
}

/* The XDG specification has relative paths ignored. */
static const char *get_absolute_variable(const char *name) {
    const char *value = secure_getenv(name);
    return value && value[0] == '/' ? value : NULL;
}

static int get_xdg_path(const char *variable, const char *home_suffix, char **ret) {
    const char *base = get_absolute_variable(variable);
    if (base)
        return join_paths(base, "/executord", ret);

    base = get_absolute_variable("HOME");
    if (base)
        return join_paths(base, home_suffix, ret);

    char strings[4096];
    struct passwd entry, *found = NULL;
    getpwuid_r(geteuid(), &entry, strings, sizeof(strings), &found);
    return found ? join_paths(found->pw_dir, home_suffix, ret) : -ENOENT;
}

int get_user_runtime_path(char **ret) {
    char default_path[32];
    snprintf(default_path, sizeof(default_path), "/run/user/%u", geteuid());
    const char *path = get_absolute_variable("XDG_RUNTIME_DIR") ?: default_path;

    /* After su, the variable may still name the other user's directory. */
    struct stat status;
    if (stat(path, &status) < 0 || status.st_uid != geteuid())
        return -ENOENT;
    return join_paths(path, "", ret);
}

static int get_state_path(char **ret) {
    return get_xdg_path("XDG_STATE_HOME", "/.local/state/executord", ret);
}

static int get_runtime_path(char **ret) {
    _cleanup_free_ char *base = NULL;
    int r = get_user_runtime_path(&base);
    if (r != -ENOENT)
        return r < 0 ? r : join_paths(base, "/executord", ret);
    r = get_state_path(&base);
    return r < 0 ? r : join_paths(base, "/run", ret);
}

int directory_get_path(Directory directory, bool system, char **ret) {
    switch (directory) {
    case DIRECTORY_CONFIG:
        return system ? join_paths("/etc", "/executord", ret)
                      : get_xdg_path("XDG_CONFIG_HOME", "/.config/executord", ret);
    case DIRECTORY_STATE:
        return system ? join_paths("/var/lib", "/executord", ret) : get_state_path(ret);
    default:
        return system ? join_paths("/run", "/executord", ret) : get_runtime_path(ret);
    }
}
