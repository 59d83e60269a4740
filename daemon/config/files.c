#include "files.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "basic/strv.h"

#define DIRECTORY_NAME "executors.d"
#define SUFFIX ".conf"
#define DROP_IN_SUFFIX ".conf.d"

typedef struct ConfigScan {
    bool system;
    ConfigFileHandler *handler;
    void *userdata;
    char ***errors, ***warnings;
    int file_count;
} ConfigScan;

typedef struct Listing {
    struct dirent **entries;
    int count;
} Listing;

static void listing_clear(Listing *listing) {
    for (int i = 0; i < listing->count; i++)
        free(listing->entries[i]);
    free(listing->entries);
}

static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

/* In byte order, since the daemon sets no locale. A directory that does not exist is empty. */
static int list_directory(const char *path, Listing *listing) {
    int count = scandir(path, &listing->entries, is_visible, alphasort);
    listing->count = count < 0 ? 0 : count;
    return count < 0 && errno != ENOENT ? -errno : 0;
}

static bool has_suffix(const char *name, const char *suffix) {
    size_t length = strlen(name);
    return length > strlen(suffix) && strcmp(name + length - strlen(suffix), suffix) == 0;
}

/* Backups, and files renamed to disable them, match none of these. */
static bool has_configuration_name(const char *name) {
    static const char *const patterns[] = {
        "*.conf", "*.conf ", "*.conf.txt", "*.conf.rtf", "*.config", "*.cfg",     "*.cnf",
        "*.ini",  "*.toml",  "*.yaml",     "*.yml",      "*.d",      "executors",
    };
    for (size_t i = 0; i < ELEMENTSOF(patterns); i++)
        if (fnmatch(patterns[i], name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

/* Without such a name, a file qualifies if it has no suffix or ".txt", and assigns a setting. */
static bool is_config_candidate(const char *name, const char *path) {
    if (has_configuration_name(name))
        return true;
    if (strpbrk(name, ".~#") && !has_suffix(name, ".txt"))
        return false;

    _cleanup_strv_free_ char **errors = NULL;
    ConfigFile file = {.name = "probe"};
    config_parse_file(&file, path, false, &errors);
    bool has_settings = false;
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        has_settings = has_settings || settings_contain(&file.settings, id);
    settings_clear(&file.settings);
    return has_settings && !errors;
}

static void warn_about_ignored(const ConfigScan *scan, const char *directory, const char *name) {
    char path[PATH_MAX + NAME_MAX + 1];
    snprintf(path, sizeof(path), "%s/%s", directory, name);
    if (is_config_candidate(name, path))
        config_add_message(scan->warnings, path, 0,
                           "It is ignored: only " DIRECTORY_NAME "/NAME" SUFFIX " and " DIRECTORY_NAME
                           "/NAME" DROP_IN_SUFFIX "/*" SUFFIX " are read.");
}

static void parse_drop_ins(ConfigScan *scan, ConfigFile *file, const char *directory) {
    _cleanup_(listing_clear) Listing listing = {};
    int r = list_directory(directory, &listing);
    if (r < 0) {
        file->is_valid = false;
        config_add_message(scan->errors, directory, 0, strerror(-r));
    }

    for (int i = 0; i < listing.count; i++) {
        const char *name = listing.entries[i]->d_name;
        if (!has_suffix(name, SUFFIX)) {
            warn_about_ignored(scan, directory, name);
            continue;
        }
        char path[PATH_MAX + NAME_MAX + 1];
        snprintf(path, sizeof(path), "%s/%s", directory, name);
        config_parse_file(file, path, true, scan->errors);
        scan->file_count++;
    }
}

/* `entry` is NAME.conf or NAME.conf.d, as `suffix` says. */
static int read_executor(ConfigScan *scan, const char *directory, const char *entry, const char *suffix) {
    _cleanup_free_ char *name = strndup(entry, strlen(entry) - strlen(suffix));
    _cleanup_(buffer_clear) Buffer main_path = {}, drop_in_path = {};
    if (!name || buffer_printf(&main_path, "%s/%s" SUFFIX, directory, name) < 0 ||
        buffer_printf(&drop_in_path, "%s/%s" DROP_IN_SUFFIX, directory, name) < 0)
        return -ENOMEM;

    /* Drop-ins are read with their main file, if there is one. */
    bool has_main_file = strcmp(suffix, SUFFIX) == 0;
    if (!has_main_file && lstat(main_path.data, &(struct stat){}) == 0)
        return 0;

    int previous_count = scan->file_count;
    ConfigFile file = {
        .name = name,
        .path = has_main_file ? main_path.data : drop_in_path.data,
        .system = scan->system,
        .is_valid = true,
    };
    if (has_main_file) {
        config_parse_file(&file, file.path, false, scan->errors);
        scan->file_count++;
    }
    parse_drop_ins(scan, &file, drop_in_path.data);
    if (file.is_valid && scan->file_count == previous_count)
        return 0;

    if (file.is_valid)
        config_check_consistency(&file, scan->errors);
    Error error;
    if (scan->handler(&file, scan->userdata, &error) < 0)
        config_add_message(scan->errors, file.path, 0, error.message);
    settings_clear(&file.settings);
    return 0;
}

static void warn_about_parent_directory(const ConfigScan *scan, const char *config_path) {
    _cleanup_(listing_clear) Listing listing = {};
    list_directory(config_path, &listing);
    for (int i = 0; i < listing.count; i++)
        if (strcmp(listing.entries[i]->d_name, DIRECTORY_NAME) != 0)
            warn_about_ignored(scan, config_path, listing.entries[i]->d_name);
}

int config_files_read(const char *config_path, bool system, ConfigFileHandler *handler, void *userdata,
                      char ***errors, char ***warnings) {
    ConfigScan scan = {system, handler, userdata, errors, warnings};
    warn_about_parent_directory(&scan, config_path);

    _cleanup_(buffer_clear) Buffer directory = {};
    _cleanup_(listing_clear) Listing listing = {};
    int r = buffer_printf(&directory, "%s/" DIRECTORY_NAME, config_path);
    if (r >= 0)
        r = list_directory(directory.data, &listing);

    for (int i = 0; r >= 0 && i < listing.count; i++) {
        const char *entry = listing.entries[i]->d_name;
        const char *suffix = has_suffix(entry, SUFFIX) ? SUFFIX : DROP_IN_SUFFIX;
        if (has_suffix(entry, suffix))
            r = read_executor(&scan, directory.data, entry, suffix);
        else
            warn_about_ignored(&scan, directory.data, entry);
    }
    if (r < 0)
        config_add_message(errors, directory.data ?: config_path, 0, strerror(-r));
    return r < 0 ? r : scan.file_count;
}
