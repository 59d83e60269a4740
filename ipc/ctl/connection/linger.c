#include "linger.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/io.h"
#include "contract/paths.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "reply.h"

static bool runs_in_user_manager(uint32_t pid) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%" PRIu32 "/cgroup", pid);
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    _cleanup_(buffer_clear) Buffer groups = {};
    return fd >= 0 && read_to_end(fd, PATH_MAX, &groups) >= 0 && strstr(groups.data, "/user@");
}

static bool is_linger_enabled(void) {
    const struct passwd *user = getpwuid(geteuid());
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "/var/lib/systemd/linger/%s", user ? user->pw_name : "");
    return user && access(path, F_OK) == 0;
}

void print_linger_hint(ExecutorClient *client) {
    _cleanup_free_ char *state = NULL;
    if (!uses_user_service() || access("/run/systemd/system", F_OK) < 0 ||
        directory_get_path(DIRECTORY_STATE, false, &state) < 0)
        return;

    /* Only the process that creates `marker_path` runs the check, so later submissions cost one open(). */
    char marker_path[PATH_MAX];
    snprintf(marker_path, sizeof(marker_path), "%s/linger-checked", state);
    _cleanup_close_ int fd = open(marker_path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    _cleanup_reply_ ExecutorReply *reply = NULL;
    if (fd < 0 || is_linger_enabled() || executor_client_get_service(client, executor_blocking(&reply)) < 0)
        return;
    if (runs_in_user_manager(reply->service->process_id))
        print_message(
            "Note: your tasks stop when you log out. To keep them running, run `loginctl enable-linger`.");
}
