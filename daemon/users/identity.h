/* The user that a command runs as. Lookups may block on NSS, so they are not for the loop thread. */
#pragma once

#include "contract/errors.h"
#include "runner/handle/runner.h"

#define DEFAULT_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

typedef struct Identity {
    uid_t uid;
    gid_t gid;
    char *name;
    char *home;
    Buffer groups;      /* of gid_t; empty for the daemon's own user */
    Buffer environment; /* the default for a command */
} Identity;

/* The daemon's own user, with the PATH, HOME and LANG that the daemon has. Returns 0 or -ENOMEM. */
int identity_get_self(Identity *ret);

/* By name or number if `name` is given, else by `uid`. */
int identity_look_up(const char *name, uid_t uid, Identity *ret, Error *error);

/* Fails unless a group has this name, or it is a number. */
int identity_check_group(const char *name, Error *error);

/* Appends the names and numbers of the groups to the nulstr `names`. Returns 0 or -ENOMEM. */
int identity_get_group_names(const Identity *identity, Buffer *names);

/* Returns the ids and resource limits with which a runner switches to this user. The caller frees *ret. */
int identity_get_credentials(const Identity *identity, const RunnerDirectory *runners,
                             RunnerCredentials **ret, Error *error);

void identity_clear(Identity *identity);
