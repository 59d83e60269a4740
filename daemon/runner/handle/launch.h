/* Starting the runner program. */
#pragma once

#include <sys/types.h>

#include "directory.h"

/* Returns the pid of a runner that has copies of the two descriptors, or a negative errno. */
pid_t launch_runner(const RunnerDirectory *directory, int socket_fd, int record_fd);
