#include "signal-proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "basic/cleanup.h"
#include "basic/io.h"

/* After fork(), with `signals` blocked. */
static _Noreturn void report_signals(const sigset_t *signals, int fd) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(fd, 0);
    closefrom(1);
    for (siginfo_t info;;) {
        if (sigwaitinfo(signals, &info) < 0)
            continue;
        ProxiedSignal signal = {info.si_signo, info.si_code == SI_KERNEL};
        if (write_all(0, &signal, sizeof(signal)) < 0)
            _exit(EXIT_FAILURE);
    }
}

SignalProxy signal_proxy_start(void) {
    int fds[2];
    if (pipe2(fds, O_CLOEXEC) < 0)
        return (SignalProxy){.fd = -1};
    _cleanup_close_ int reader = fds[0], writer = fds[1];

    sigset_t all, saved;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved);
    pid_t pid = fork();
    if (pid == 0)
        report_signals(&all, writer);
    pthread_sigmask(SIG_SETMASK, &saved, NULL);
    return pid < 0 ? (SignalProxy){.fd = -1} : (SignalProxy){pid, TAKE_FD(reader)};
}

ProxiedSignal signal_proxy_read(SignalProxy *proxy) {
    ProxiedSignal signal;
    if (read_exactly(proxy->fd, &signal, sizeof(signal)) >= 0)
        return signal;
    signal_proxy_stop(proxy);
    return (ProxiedSignal){.number = SIGKILL};
}

void signal_proxy_stop(SignalProxy *proxy) {
    if (proxy->pid > 0 && kill(proxy->pid, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(proxy->pid, NULL, 0));
    closep(&proxy->fd);
    proxy->pid = 0;
}
