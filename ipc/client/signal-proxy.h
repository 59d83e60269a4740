/* A child process that reports the signals it receives. Its id stands for all the processes of a command that
 * runs in the caller, which need not form a process group. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

typedef struct SignalProxy {
    pid_t pid; /* 0 if it is not running */
    int fd;    /* readable once it has a signal; -1 if it is not running */
} SignalProxy;

typedef struct ProxiedSignal {
    int number;
    bool is_from_terminal; /* so the caller's whole process group has received it */
} ProxiedSignal;

/* If pipe2() or fork() fails, the result has `pid` 0 and `fd` -1. */
SignalProxy signal_proxy_start(void);

/* When `fd` is readable. The exit of the proxy is reported as SIGKILL, and stops it. */
ProxiedSignal signal_proxy_read(SignalProxy *proxy);

void signal_proxy_stop(SignalProxy *proxy);
