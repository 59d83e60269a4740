#include "user.h"

#include <grp.h>
#include <linux/keyctl.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <unistd.h>

int lower_open_files_limit(void) {
    struct rlimit file_limit;
    if (getrlimit(RLIMIT_NOFILE, &file_limit) < 0)
        return -1;
    file_limit.rlim_cur = MIN(FD_SETSIZE, file_limit.rlim_max);
    return setrlimit(RLIMIT_NOFILE, &file_limit);
}

int switch_to_user(const RunnerCredentials *credentials) {
    /* RLIMIT_LOCKS holds the runner's mark. */
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        if (resource != RLIMIT_LOCKS && setrlimit(resource, &credentials->limits.resources[resource]) < 0)
            return -1;

    if (credentials->limits.no_new_privileges && prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return -1;

    /* All users would share the daemon's session keyring. Root makes the new one, since a user's quota is 200
     * keys. Where this fails, there are no keyrings to share. */
    syscall(SYS_keyctl, KEYCTL_JOIN_SESSION_KEYRING, NULL);

    if (setgroups(credentials->group_count, credentials->groups) < 0 ||
        setresgid(credentials->gid, credentials->gid, credentials->gid) < 0)
        return -1;
    return setresuid(credentials->uid, credentials->uid, credentials->uid);
}
