/* executord-limits USER: writes to standard output the UserLimits that a login would give that user.
 *
 * pam_limits applies them to the process that calls it, and loads modules that the daemon and its runners
 * should not load. So it runs here, once, and the result is used for many commands. */

#include <errno.h>
#include <fcntl.h>
#include <security/pam_appl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "basic/io.h"
#include "user.h"

#define SERVICE "executord"
#define DEFAULT_SERVICE "other" /* PAM logs an error if it is missing */

/* With utmp_early, a command does not count as one more login. */
#define STACK "session required pam_limits.so utmp_early\n"

static int reject_conversation(int count, const struct pam_message **messages,
                               struct pam_response **responses, void *userdata) {
    return PAM_CONV_ERR;
}

/* The working directory is private to the daemon. Concurrent instances write identical bytes. */
static int write_stack(const char *service) {
    _cleanup_close_ int fd = open(service, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd < 0 ? -1 : write_all(fd, STACK, strlen(STACK));
}

/* Returns NULL, or an error message. */
static const char *apply_limits(const char *user) {
    struct stat root, new_root;
    pam_handle_t *pam = NULL;
    if (stat("/", &root) < 0 || write_stack(SERVICE) < 0 || write_stack(DEFAULT_SERVICE) < 0 ||
        lower_open_files_limit() < 0)
        return strerror(errno);

    int status = pam_start_confdir(SERVICE, user, &(struct pam_conv){reject_conversation}, ".", &pam);
    if (status == PAM_SUCCESS)
        status = pam_open_session(pam, PAM_SILENT);
    const char *error_message = status == PAM_SUCCESS ? NULL : pam_strerror(pam, status);
    pam_end(pam, status);

    if (!error_message &&
        (stat("/", &new_root) < 0 || new_root.st_dev != root.st_dev || new_root.st_ino != root.st_ino))
        return "limits.conf confines this user with chroot, which commands would escape";
    return error_message;
}

int main(int argc, char **argv) {
    if (argc != 2)
        return EXIT_FAILURE;
    setpriority(PRIO_PROCESS, 0, 0); /* so that the daemon's value is not reported as the user's */
    const char *error_message = apply_limits(argv[1]);
    if (error_message) {
        fprintf(stderr, "executord-limits: %s: %s\n", argv[1], error_message);
        return EXIT_FAILURE;
    }

    UserLimits limits = {
        .nice = getpriority(PRIO_PROCESS, 0),
        .no_new_privileges = prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0) > 0,
    };
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &limits.resources[resource]);
    return write_all(STDOUT_FILENO, &limits, sizeof(limits)) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
