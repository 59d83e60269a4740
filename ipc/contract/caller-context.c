#include "caller-context.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "basic/text.h"
#include "basic/units.h"

#define FILE_ID_MAX 48
#define OVERRIDE_HINT "The option --no-context-check of executorctl submits it regardless."

static const struct {
    const char *key, *path, *description;
} context_files[] = {
    {"MountNamespace", "/proc/self/ns/mnt", "mount namespace, so the command might see other files"},
    {"NetworkNamespace", "/proc/self/ns/net", "network namespace, so the command would use another network"},
    {"Root", "/", "root directory, so the command would see other files"},
};

/* Returns `out`, or NULL if `path` is missing, as without /proc. */
static const char *format_file_id(char out[static FILE_ID_MAX], const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return NULL;
    snprintf(out, FILE_ID_MAX, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return out;
}

/* The effective group comes first. */
static int process_get_groups(Buffer *groups) {
    int count = getgroups(0, NULL);
    if (buffer_append(groups, &(gid_t){getegid()}, sizeof(gid_t)) < 0 ||
        buffer_reserve(groups, (size_t)count * sizeof(gid_t)) < 0)
        return -ENOMEM;
    count = getgroups(count, (gid_t *)(groups->data + groups->size));
    groups->size += count > 0 ? (size_t)count * sizeof(gid_t) : 0;
    return 0;
}

int caller_context_capture(Buffer *entries) {
    _cleanup_(buffer_clear) Buffer groups = {};
    int r = process_get_groups(&groups) ?: buffer_printf(entries, "User=%u%c", geteuid(), 0);

    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(context_files); i++) {
        char id[FILE_ID_MAX];
        if (format_file_id(id, context_files[i].path))
            r = buffer_printf(entries, "%s=%s%c", context_files[i].key, id, 0);
    }

    /* Root has access to everything without supplementary groups. */
    size_t group_count = geteuid() == 0 ? 1 : groups.size / sizeof(gid_t);
    for (size_t i = 0; r >= 0 && i < group_count; i++)
        r = buffer_printf(entries, "%s=%u%c", i == 0 ? "Group" : "SupplementaryGroup",
                          ((gid_t *)groups.data)[i], 0);
    return r;
}

static bool groups_contain(const char *number, const gid_t *groups, size_t group_count) {
    int64_t gid = -1;
    parse_integer(number, 0, UINT32_MAX, &gid);
    for (size_t i = 0; i < group_count; i++)
        if (groups[i] == gid)
            return true;
    return false;
}

static int check_group(const char *entry, const Buffer *groups, Error *error) {
    const gid_t *gids = (const gid_t *)groups->data;
    const char *gid = text_get_assigned_value(entry, "Group");
    if (gid && !groups_contain(gid, gids, 1))
        return error_set(
            error, ERROR_INVALID_ARGS,
            "The caller's effective group is %.20s, as after newgrp or sg, but the command would run "
            "and create files with the group %u. Put `sg GROUP` in the command instead. " OVERRIDE_HINT,
            gid, gids[0]);

    gid = text_get_assigned_value(entry, "SupplementaryGroup");
    if (gid && !groups_contain(gid, gids, groups->size / sizeof(gid_t)))
        return error_set(
            error, ERROR_INVALID_ARGS,
            "The caller is in the group %.20s, which the command would lack. A user's service gets a "
            "new group once its systemd user manager, or without one the daemon, is "
            "restarted. " OVERRIDE_HINT,
            gid);
    return 0;
}

int caller_context_check(const Buffer *entries, uid_t uid, const Buffer *groups, Error *error) {
    _cleanup_(buffer_clear) Buffer own_groups = {};
    if (uid == geteuid()) {
        if (process_get_groups(&own_groups) < 0)
            return error_no_memory(error);
        groups = &own_groups;
    }

    bool compares_groups = groups->size > 0;
    for (const char *entry = NULL; (entry = nulstr_next(entries, entry));) {
        /* Root may call another user's service, and then expects that user's groups. */
        const char *caller_uid_text = text_get_assigned_value(entry, "User");
        if (caller_uid_text && strtoul(caller_uid_text, NULL, 10) != uid)
            compares_groups = false;

        for (size_t i = 0; i < ELEMENTSOF(context_files); i++) {
            char id[FILE_ID_MAX];
            const char *callers_id = text_get_assigned_value(entry, context_files[i].key);
            if (callers_id && format_file_id(id, context_files[i].path) && strcmp(id, callers_id) != 0)
                return error_set(error, ERROR_INVALID_ARGS,
                                 "The caller and the service differ in their %s. " OVERRIDE_HINT,
                                 context_files[i].description);
        }
        int r = compares_groups ? check_group(entry, groups, error) : 0;
        if (r < 0)
            return r;
    }
    return 0;
}
