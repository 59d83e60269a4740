/* Reading /proc. Calls return 0 or a negative errno. */
#pragma once

#include <dirent.h>
#include <stdint.h>
#include <sys/types.h>

#include "buffer.h"
#include "cleanup.h"

DEFINE_CLEANUP(DIR *, closedir)

/* From /proc/PID/stat. */
typedef struct ProcessStatus {
    pid_t pid;
    pid_t parent;
    uint64_t start_time; /* distinguishes the process from a later one with the same pid */
    bool is_zombie;      /* and no other thread is running */
    bool is_stopped;
    char name[16];
} ProcessStatus;

int proc_read_status(pid_t pid, ProcessStatus *ret);

/* Appends to `pids`, an array of pid_t, at least every process that we may signal. Under hidepid that takes a
 * system call for each possible pid. */
int proc_list_pids(Buffer *pids);

/* Replaces the contents of `text` with those of /proc/PID/`file`. */
int proc_read(pid_t pid, const char *file, Buffer *text);

/* The next entry of a directory of processes or threads, or 0 after the last. */
pid_t proc_read_next_pid(DIR *directory);
