/* Warm workers: their channel, their log and their end. */
#include "runner-fixture.h"

/* Gives the runner `log` as its standard error. */
static void start_worker(Fixture *f, int log, const char *script) {
    _cleanup_close_ int saved_stderr_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
    dup2(log, STDERR_FILENO);
    replace_runner(f, NULL);
    dup2(saved_stderr_fd, STDERR_FILENO);
    close(log);

    f->job.worker_name = "pool";
    start_script(f, script);
    closep(&f->job_channel);
}

static int open_log(Fixture *f) {
    return open(get_path(f, "log"), O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
}

static void assert_channel_ends(Fixture *f) {
    char byte;
    assert_int_equal(read(f->channel, &byte, 1), 0);
}

static void test_frames_worker(void **state) {
    Fixture *f = *state;
    start_worker(f, open_log(f), "echo ready; printf '\\033[2J\\351\\n' >&2; read _ <&3; printf cut; exit 2");
    WAIT_UNTIL(strstr(read_file(f, get_path(f, "log")), "xe9"));
    resume_script(f);
    assert_channel_ends(f);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 2, 0);
    assert_inline(f, STREAM_OUTPUT, "ready\n\033[2J\351\ncut");
    assert_string_equal(read_file(f, get_path(f, "log")), "pool: ready\npool: \\x1b[2J\\xe9\npool: cut\n");
    assert_false(path_exists(get_output_path(f, STREAM_OUTPUT)));
}

static void test_lines_worker(void **state) {
    Fixture *f = *state;
    f->job.fds[STDIN_FILENO] = f->job.fds[STDOUT_FILENO] = TAKE_FD(f->job.fds[3]);
    start_worker(f, open_log(f), "read _; echo 42; echo note >&2; exec sleep 600 <&- >&-");
    resume_script(f);
    assert_int_equal(read_reported_number(f), 42);
    assert_channel_ends(f); /* while the job still runs */
    assert_int_equal(runner_terminate(f->runner, f->job.task_id, CAUSE_WORKER), 0);
    wait_for_result(f);
    assert_result(f, CAUSE_WORKER, -1, SIGTERM);
    assert_inline(f, STREAM_OUTPUT, "note\n");
}

static void test_a_worker_ends_with_its_daemon(void **state) {
    Fixture *f = *state;
    f->job.grace_usec = 20 * USEC_PER_MSEC;
    start_worker(f, open_log(f), "trap '' TERM; echo $$ >&3; exec sleep 600");
    pid_t worker = read_reported_number(f);
    f->runner = runner_free(f->runner);
    assert_reaped(worker);
}

static void test_a_worker_that_cannot_start(void **state) {
    Fixture *f = *state;
    f->job.directory = "/no/such/directory";
    start_worker(f, open_log(f), "true");
    assert_channel_ends(f);
    wait_for_result(f);
    assert_result(f, CAUSE_NOT_STARTED, 126, 0);
    assert_contains(read_file(f, get_path(f, "log")), "/no/such/directory");
}

static void test_the_log_is_bounded(void **state) {
    Fixture *f = *state;
    start_worker(f, open_log(f), "printf %2000s x; yes | head -c 1000000; echo last");
    wait_for_result(f);
    const char *tail = read_stored_output(f, STREAM_OUTPUT);
    assert_int_equal(strlen(tail), INLINE_OUTPUT_MAX);
    assert_contains(tail, "y\ny\nlast\n");

    const char *log = read_file(f, get_path(f, "log"));
    assert_in_range(f->file.size, 64 << 10, 65 << 10);
    size_t logged = 0;
    for (const char *cursor = log; (cursor = strstr(cursor, "y\n")); cursor++)
        logged += 2;
    char message[80];
    snprintf(message, sizeof(message), "pool: [%zu bytes of output were not logged]\n", 1000005 - logged);
    assert_contains(log, message);
}

static void test_a_full_or_closed_log_does_not_block_the_worker(void **state) {
    Fixture *f = *state;
    for (int closed = 0; closed < 2; closed++) {
        int pipe_fds[2];
        assert_int_equal(pipe2(pipe_fds, O_CLOEXEC), 0);
        fcntl(pipe_fds[0], F_SETPIPE_SZ, 4096);
        if (closed)
            closep(&pipe_fds[0]);
        f->job.fds[3] = -1;
        start_worker(f, pipe_fds[1], "seq 20000");
        wait_for_result(f);
        assert_result(f, CAUSE_NONE, 0, 0);
        assert_contains(read_stored_output(f, STREAM_OUTPUT), "19999\n20000\n");
        closep(&pipe_fds[0]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(test_frames_worker),
        RUNNER_TEST(test_lines_worker),
        RUNNER_TEST(test_a_worker_ends_with_its_daemon),
        RUNNER_TEST(test_a_worker_that_cannot_start),
        RUNNER_TEST(test_the_log_is_bounded),
        RUNNER_TEST(test_a_full_or_closed_log_does_not_block_the_worker),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
