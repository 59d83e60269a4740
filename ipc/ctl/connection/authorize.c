#include "authorize.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "options/global-options.h"
#include "options/task-options.h"
#include "options/verb.h"

/* pkttyagent prompts on /dev/tty. Its stdout and stderr are redirected there, so that it holds no pipe of the
 * caller open. */
static _Noreturn void exec_agent(pid_t parent, int ready_fd) {
    char number[16];
    snprintf(number, sizeof(number), "%d", ready_fd);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    int terminal = open("/dev/tty", O_RDWR | O_CLOEXEC);
    if (getppid() == parent && terminal >= 0 && dup2(terminal, STDOUT_FILENO) >= 0 &&
        dup2(terminal, STDERR_FILENO) >= 0 && fcntl(ready_fd, F_SETFD, 0) >= 0)
        execlp("pkttyagent", "pkttyagent", "--notify-fd", number, "--fallback", NULL);
    _exit(EXIT_FAILURE);
}

/* The agent serves its parent process, and closes ready[1] once it has registered or failed. Without an agent
 * the service denies the call and explains why. */
static void start_agent(void) {
    int ready[2];
    if (pipe2(ready, O_CLOEXEC) < 0)
        return;
    pid_t self = getpid();
    if (fork() == 0)
        exec_agent(self, ready[1]);
    close(ready[1]);

    char byte;
    while (TEMP_FAILURE_RETRY(read(ready[0], &byte, 1)) > 0)
        continue;
    close(ready[0]);
}

void authorize_prepare(const Verb *verb, bool is_interactive) {
    ExecutorClientOptions *connection = &global.connection;
    connection->interactive = is_interactive;
    bool may_need_polkit = verb->may_need_polkit || task_options_get_priority() > 0;
    if (!connection->system || connection->host || geteuid() == 0 || !may_need_polkit)
        return;

    connection->address = connection->address ?: "bus";
    if (is_interactive && isatty(STDIN_FILENO))
        start_agent();
}
