#include "identity.h"

#include <errno.h>
#include <grp.h>
#include <limits.h>
#include <pthread.h>
#include <pwd.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/units.h"

#define DEFAULT_LANG "C.UTF-8"

#define ENTRY_BYTES_STEP 4096
#define LIMITS_CACHE_SIZE 16
#define LIMITS_TTL_USEC USEC_PER_SEC

void identity_clear(Identity *identity) {
    free(identity->name);
    free(identity->home);
    buffer_clear(&identity->groups);
    buffer_clear(&identity->environment);
    *identity = (Identity){};
}

static int set_name_and_environment(Identity *identity, const char *name, const char *home,
                                    const char *path) {
    identity->name = strdup(name);
    identity->home = strdup(home);
    if (!identity->name || !identity->home)
        return -ENOMEM;
    return buffer_printf(&identity->environment, "PATH=%s%cHOME=%s%cUSER=%s%cLANG=%s%c", path, 0, home, 0,
                         name, 0, getenv("LANG") ?: DEFAULT_LANG, 0);
}

int identity_get_self(Identity *ret) {
    /* In a container, the uid may have no passwd entry. */
    const struct passwd *entry = getpwuid(geteuid());
    const char *name = entry ? entry->pw_name : getenv("USER") ?: "unknown";
    const char *home = getenv("HOME") ?: entry ? entry->pw_dir : "/";

    _cleanup_(identity_clear) Identity identity = {.uid = geteuid(), .gid = getegid()};
    int r = set_name_and_environment(&identity, name, home, getenv("PATH") ?: DEFAULT_PATH);
    if (r >= 0)
        *ret = TAKE(identity, (Identity){});
    return r;
}

/* Call it before each call of a get*_r() function, while that returns ERANGE. */
static int grow_buffer(Buffer *strings) {
    return buffer_reserve(strings, strings->allocated + ENTRY_BYTES_STEP);
}

static int find_user(const char *name, uid_t uid, struct passwd *entry, Buffer *strings) {
    int64_t number;
    if (name && parse_integer(name, 0, UINT32_MAX - 1, &number) >= 0) {
        name = NULL;
        uid = (uid_t)number;
    }

    struct passwd *found = NULL;
    int r = -ERANGE;
    while (r == -ERANGE && (r = grow_buffer(strings)) >= 0)
        r = name ? -getpwnam_r(name, entry, strings->data, strings->allocated, &found)
                 : -getpwuid_r(uid, entry, strings->data, strings->allocated, &found);
    return r < 0 ? r : found ? 0 : -ENOENT;
}

static int find_groups(const struct passwd *entry, Buffer *groups) {
    for (int count = 32;;) {
        if (count > NGROUPS_MAX)
            return -E2BIG;
        if (buffer_reserve(groups, (size_t)count * sizeof(gid_t)) < 0)
            return -ENOMEM;
        int capacity = count;
        if (getgrouplist(entry->pw_name, entry->pw_gid, (gid_t *)groups->data, &count) >= 0) {
            groups->size = (size_t)count * sizeof(gid_t);
            return 0;
        }
        if (count <= capacity)
            return -ENOMEM;
    }
}

/* These errors are transient, so the task waits instead of failing. */
static bool is_resource_exhaustion(int r) {
    return r == -ENOMEM || r == -EAGAIN || r == -EMFILE || r == -ENFILE;
}

int identity_look_up(const char *name, uid_t uid, Identity *ret, Error *error) {
    _cleanup_(buffer_clear) Buffer strings = {};
    _cleanup_(identity_clear) Identity identity = {};
    struct passwd entry = {};

    int r = find_user(name, uid, &entry, &strings);
    if (r >= 0)
        r = find_groups(&entry, &identity.groups);
    if (r >= 0)
        r = set_name_and_environment(&identity, entry.pw_name, entry.pw_dir, DEFAULT_PATH);
    if (is_resource_exhaustion(r))
        return error_no_memory(error);

    const char *cause = r == -ENOENT ? "there is no such user" : strerrordesc_np(-r);
    if (r < 0 && name)
        return error_set(error, ERROR_FAILED, "Cannot look up the user '%.80s': %s.", name, cause);
    if (r < 0)
        return error_set(error, ERROR_FAILED, "Cannot look up the user %u: %s.", uid, cause);

    identity.uid = entry.pw_uid;
    identity.gid = entry.pw_gid;
    *ret = TAKE(identity, (Identity){});
    return 0;
}

int identity_check_group(const char *name, Error *error) {
    if (parse_integer(name, 0, UINT32_MAX - 1, &(int64_t){0}) >= 0)
        return 0;

    _cleanup_(buffer_clear) Buffer strings = {};
    struct group entry, *found = NULL;
    int r = -ERANGE;
    while (r == -ERANGE && (r = grow_buffer(&strings)) >= 0)
        r = -getgrnam_r(name, &entry, strings.data, strings.allocated, &found);
    if (!found)
        return error_set(error, ERROR_FAILED, "Cannot look up the group '%.80s': %s.", name,
                         r < 0 ? strerrordesc_np(-r) : "there is no such group");
    return 0;
}

int identity_get_group_names(const Identity *identity, Buffer *names) {
    _cleanup_(buffer_clear) Buffer strings = {};
    int r = grow_buffer(&strings);

    for (size_t i = 0; r >= 0 && i < identity->groups.size / sizeof(gid_t); i++) {
        gid_t gid = ((const gid_t *)identity->groups.data)[i];
        struct group entry, *found = NULL;
        while (r >= 0 && getgrgid_r(gid, &entry, strings.data, strings.allocated, &found) == ERANGE)
            r = grow_buffer(&strings);
        if (r >= 0 && found)
            r = nulstr_append(names, found->gr_name, strlen(found->gr_name));
        if (r >= 0)
            r = buffer_printf(names, "%u%c", gid, 0);
    }
    return r;
}

/* Cached, since the PAM helper costs several times as much as a short command. */
static int find_limits(const Identity *identity, const RunnerDirectory *runners, UserLimits *ret) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct CachedLimits {
        uid_t uid;
        uint64_t expiry_time;
        UserLimits limits;
    } cache[LIMITS_CACHE_SIZE];
    struct CachedLimits *slot = &cache[identity->uid % LIMITS_CACHE_SIZE];

    pthread_mutex_lock(&lock);
    struct CachedLimits cached = *slot;
    pthread_mutex_unlock(&lock);

    if (cached.uid != identity->uid || cached.expiry_time < now_usec(CLOCK_MONOTONIC)) {
        cached = (struct CachedLimits){identity->uid, deadline_after(LIMITS_TTL_USEC)};
        int r = runner_directory_get_user_limits(runners, identity->name, &cached.limits);
        if (r < 0)
            return r;
        pthread_mutex_lock(&lock);
        *slot = cached;
        pthread_mutex_unlock(&lock);
    }
    *ret = cached.limits;
    return 0;
}

int identity_get_credentials(const Identity *identity, const RunnerDirectory *runners,
                             RunnerCredentials **ret, Error *error) {
    _cleanup_free_ RunnerCredentials *credentials =
        calloc(1, sizeof(RunnerCredentials) + identity->groups.size);
    if (!credentials)
        return error_no_memory(error);
    credentials->uid = identity->uid;
    credentials->gid = identity->gid;
    credentials->group_count = identity->groups.size / sizeof(gid_t);
    memcpy(credentials->groups, identity->groups.data, identity->groups.size);

    int r = find_limits(identity, runners, &credentials->limits);
    if (is_resource_exhaustion(r))
        return error_no_memory(error);
    if (r < 0)
        return error_set(error, ERROR_FAILED, "Cannot get the resource limits of %s from pam_limits: %s.",
                         identity->name, strerrordesc_np(-r));
    *ret = TAKE_PTR(credentials);
    return 0;
}
