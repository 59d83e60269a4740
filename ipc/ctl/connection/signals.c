#include "signals.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>

#include "basic/cleanup.h"
#include "basic/io.h"
#include "contract/task-state.h"

static int signal_pipe[2] = {-1, -1};
static volatile sig_atomic_t child_pid, terminal_signal;

static void on_signal(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    bool is_from_terminal = info->si_code == SI_KERNEL;
    if (is_from_terminal && signal_is_fatal(number))
        terminal_signal = number;

    /* A child in this process group has already received the terminal's signals. */
    if (child_pid > 0 && kill(-child_pid, number) < 0 && !is_from_terminal)
        kill(child_pid, number);
    if (child_pid > 0 && number == SIGTSTP)
        raise(SIGSTOP);

    unsigned char byte = (unsigned char)number;
    if (child_pid == 0)
        write_all(signal_pipe[1], &byte, 1); /* If the pipe is full, the signal is dropped. */
    errno = saved_errno;
}

int signals_catch(void) {
    static const int numbers[] = {SIGHUP,  SIGINT,  SIGQUIT, SIGTERM, SIGUSR1,
                                  SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH};
    if (pipe2(signal_pipe, O_CLOEXEC | O_NONBLOCK) < 0)
        return -errno;

    struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART}, old;
    for (size_t i = 0; i < ELEMENTSOF(numbers); i++)
        if (sigaction(numbers[i], NULL, &old) == 0 && old.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    return signal_pipe[0];
}

int signals_read_next(void) {
    unsigned char byte;
    return read(signal_pipe[0], &byte, 1) == 1 ? byte : 0;
}

bool signal_is_fatal(int number) {
    return number != SIGTSTP && number != SIGCONT && number != SIGWINCH;
}

void signals_forward_to_child(pid_t pid, void *userdata) {
    child_pid = pid;
    for (int number; pid > 0 && (number = signals_read_next());)
        kill(pid, number);
}

static void raise_with_default_action(int number) {
    struct sigaction old;
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &old);
    raise(number);
    sigaction(number, &old, NULL);
}

void signals_suspend(void) {
    raise_with_default_action(SIGTSTP);
}

void signals_reraise(int status) {
    if (terminal_signal == 0 || status != EXIT_SIGNAL_BASE + terminal_signal)
        return;
    setrlimit(RLIMIT_CORE, &(struct rlimit){});
    raise_with_default_action(terminal_signal);
}
