#include "run-fds.h"

#include <unistd.h>

#include "contract/process-attributes.h"
#include "runner/handle/runner.h"

bool run_fds_is_empty(const RunFds *fds) {
    return fds->standard[0] < 0 && fds->standard[1] < 0 && fds->standard[2] < 0 && fds->extra.size == 0;
}

static void close_charged(int fd, Account *owner) {
    if (fd < 0)
        return;
    close(fd);
    account_release(owner, QUOTA_DESCRIPTORS, 1);
}

void run_fds_close(RunFds *fds, Account *owner) {
    for (size_t i = 0; i < fds->extra.size / sizeof(ExtraDescriptor); i++)
        close_charged(((const ExtraDescriptor *)fds->extra.data)[i].fd, owner);
    for (size_t i = 0; i < RUN_FDS; i++)
        close_charged(fds->standard[i], owner);
    buffer_clear(&fds->extra);
    *fds = RUN_FDS_EMPTY;
}
