/* A real runner in a temporary directory, and a job for it. The job's descriptor 3 is connected to `channel`,
 * so that a script can report with `echo $$ >&3` and pause with `read _ <&3`. */
#pragma once

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/io.h"
#include "runner/handle/runner.h"
#include "runner/protocol/record.h"

#include <cmocka.h>

typedef struct Fixture {
    char directory[64];
    RunnerDirectory *runner_directory;
    Runner *runner;
    RunnerJob job;
    RunnerResult result;
    int channel;
    int job_channel;
    char path[PATH_MAX];
    Buffer file;
} Fixture;

int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define RUNNER_TEST(function) cmocka_unit_test_setup_teardown(function, fixture_set_up, fixture_tear_down)

/* Polls `condition` every millisecond. The fixture's alarm() is the timeout. */
#define WAIT_UNTIL(condition)                                                                                \
    while (!(condition))                                                                                     \
    usleep(1000)

void set_strings(Buffer *nulstr, const char *const *list);
#define SET_STRINGS(nulstr, ...) set_strings(nulstr, (const char *const[]){__VA_ARGS__, NULL})

/* These act on f->runner, f->job and f->result. */
void start_script(Fixture *f, const char *script);
void wait_for_result(Fixture *f);
void run_job(Fixture *f);
void run_script(Fixture *f, const char *script);
void assert_result(const Fixture *f, TaskCause cause, int exit_code, int signal);
void assert_inline(const Fixture *f, int stream, const char *text);

/* The test's side of a script's `echo N >&3` and `read _ <&3`. */
pid_t read_reported_number(Fixture *f);
void resume_script(Fixture *f);

/* These return f->path, or f->file's data. */
const char *get_path(Fixture *f, const char *name);
const char *get_record_path(Fixture *f, uint64_t runner_id);
const char *get_output_path(Fixture *f, int stream);
const char *read_file(Fixture *f, const char *path);
const char *read_stored_output(Fixture *f, int stream); /* from the result or the file */

void write_file(const char *path, mode_t mode, const void *data, size_t size);
bool path_exists(const char *path);
void assert_contains(const char *text, const char *substring);

pid_t read_runner_pid(Fixture *f);
bool has_exited(pid_t pid);
void assert_reaped(pid_t pid);

/* Waits for a child to stop or exit, and leaves it unreaped. */
void wait_for_child(pid_t pid, int event);
void stop_child(pid_t pid);

/* Replaces the runner by one that is started on a thread of its own, after `prepare` has run there. */
void replace_runner(Fixture *f, void (*prepare)(void));

/* Drops the handle as a crash would, and adopts the runner. */
void crash_and_adopt(Fixture *f);
