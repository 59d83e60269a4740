/* Terminating a job and all of its processes. The fixture's grace_usec is infinite, so a process that gets no
 * SIGTERM makes the test time out. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "runner-fixture.h"

#define SLEEP_COMMAND "sh -c 'echo $$ >&3; exec sleep 600'"
#define IGNORE_SIGTERM_COMMAND "sh -c 'trap \"\" TERM; echo $$ >&3; exec sleep 600'"

static void terminate_job(Fixture *f, TaskCause cause) {
    assert_int_equal(runner_terminate(f->runner, f->job.task_id, cause), 0);
}

static void test_cancel_terminates_the_process_tree(void **state) {
    Fixture *f = *state;
    start_script(f, SLEEP_COMMAND " & setsid " SLEEP_COMMAND " & (setsid " SLEEP_COMMAND
                                  " &); (" SLEEP_COMMAND "; :) & " SLEEP_COMMAND "; echo went on");
    pid_t pids[5];
    for (size_t i = 0; i < ELEMENTSOF(pids); i++)
        pids[i] = read_reported_number(f);
    assert_return_code(kill(pids[0], SIGSTOP), errno);

    terminate_job(f, CAUSE_CANCEL);
    wait_for_result(f);
    assert_result(f, CAUSE_CANCEL, -1, SIGTERM);
    assert_inline(f, STREAM_OUTPUT, "");
    for (size_t i = 0; i < ELEMENTSOF(pids); i++)
        assert_reaped(pids[i]);
}

static void test_remaining_processes_are_terminated(void **state) {
    Fixture *f = *state;
    f->job.grace_usec = 20 * USEC_PER_MSEC;
    start_script(f, "(setsid " IGNORE_SIGTERM_COMMAND " &); read _ <&3; exit 3");
    pid_t pid = read_reported_number(f);
    resume_script(f);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 3, 0);
    assert_reaped(pid);
}

static void test_processes_forked_during_the_walk(void **state) {
    Fixture *f = *state;
    for (int i = 0; i < 50; i++) {
        run_script(f, "(((setsid -f sleep 600 &) &) &) &");
        assert_result(f, CAUSE_NONE, 0, 0);
    }
}

static void test_orphans_are_reaped_while_the_job_runs(void **state) {
    Fixture *f = *state;
    start_script(f, "(sh -c 'echo $$ >&3; exit 1' &); read _ <&3");
    pid_t orphan = read_reported_number(f);
    WAIT_UNTIL(kill(orphan, 0) < 0);
    resume_script(f);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 0, 0);
}

static void test_grace_period_allows_cleanup(void **state) {
    Fixture *f = *state;
    start_script(
        f, "clean() { sh -c '(: & echo $! >&3); read _ <&3'; exit $?; }; trap clean TERM; " SLEEP_COMMAND);
    read_reported_number(f);
    terminate_job(f, CAUSE_SHUTDOWN);
    pid_t orphan = read_reported_number(f); /* its exit makes the runner walk the tree again */
    WAIT_UNTIL(kill(orphan, 0) < 0);

    terminate_job(f, CAUSE_CANCEL); /* the first cause applies, and no process is signalled twice */
    resume_script(f);
    wait_for_result(f);
    assert_result(f, CAUSE_SHUTDOWN, 0, 0);
}

static void test_sigkill_follows_the_grace_period(void **state) {
    Fixture *f = *state;
    f->job.grace_usec = 20 * USEC_PER_MSEC;
    start_script(f, "trap '' TERM; echo $$ >&3; while :; do setsid sleep 600 & done");
    read_reported_number(f);
    terminate_job(f, CAUSE_CANCEL);
    wait_for_result(f);
    assert_result(f, CAUSE_CANCEL, -1, SIGKILL);
    assert_true(runner_is_usable(f->runner));
}

static void test_timeout(void **state) {
    Fixture *f = *state;
    f->job.timeout_usec = 20 * USEC_PER_MSEC;
    run_script(f, "exec sleep 600");
    assert_result(f, CAUSE_TIMEOUT, -1, SIGTERM);
    f->job.output_limit = 100;
    run_script(f, "exec yes");
    assert_result(f, CAUSE_TIMEOUT, -1, SIGTERM);
}

static void test_kill_signals_the_group(void **state) {
    Fixture *f = *state;
    start_script(f, "trap 'exit 7' USR1; " SLEEP_COMMAND);
    read_reported_number(f);
    assert_int_equal(runner_kill(f->runner, f->job.task_id, NSIG), -EINVAL);
    assert_int_equal(runner_kill(f->runner, f->job.task_id, SIGUSR1), 0);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 7, 0);
}

static void test_requests_stay_pending_until_their_job(void **state) {
    Fixture *f = *state;
    pid_t pid = read_runner_pid(f);
    stop_child(pid);
    start_script(f, "echo >ran");
    terminate_job(f, CAUSE_CALLER_DISCONNECTED);
    kill(pid, SIGCONT);
    wait_for_result(f);
    assert_result(f, CAUSE_CALLER_DISCONNECTED, -1, 0);
    assert_false(path_exists(get_path(f, "ran")));

    stop_child(pid);
    start_script(f, "exec sleep 600");
    assert_int_equal(runner_kill(f->runner, f->job.task_id, SIGHUP), 0);
    kill(pid, SIGCONT);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, -1, SIGHUP);
}

static void test_cancel_races_with_the_start(void **state) {
    Fixture *f = *state;
    SET_STRINGS(&f->job.argv, "sleep", "600");
    for (int i = 0; i < 300; i++) { /* so that the serial wraps */
        assert_int_equal(runner_start(f->runner, &f->job), 0);
        if (i % 2 == 1)
            usleep((useconds_t)i);
        terminate_job(f, CAUSE_CANCEL);
        wait_for_result(f);
        assert_int_equal(f->result.cause, CAUSE_CANCEL);
    }
}

static void test_requests_for_other_jobs_are_ignored(void **state) {
    Fixture *f = *state;
    run_script(f, "true");
    for (int i = 0; i < 20; i++)
        terminate_job(f, CAUSE_CANCEL);

    f->job.attempt++;
    start_script(f, "echo 1 >&3; read _ <&3");
    read_reported_number(f);
    assert_int_equal(runner_terminate(f->runner, f->job.task_id + 1, CAUSE_CANCEL), 0);

    Runner *wrong_task_runner = NULL;
    uint64_t other = f->job.task_id ^ UINT64_C(1) << 47;
    assert_int_equal(
        runner_adopt(f->runner_directory, runner_get_id(f->runner), other, 1, &wrong_task_runner), 0);
    assert_int_equal(runner_kill(wrong_task_runner, other, SIGKILL), 0);
    runner_free(wrong_task_runner);
    resume_script(f);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 0, 0);
}

static void test_an_exit_comes_before_a_late_cancel(void **state) {
    Fixture *f = *state;
    start_script(f, "echo $$ >&3; read _ <&3");
    pid_t command = read_reported_number(f), pid = read_runner_pid(f);
    stop_child(pid);
    resume_script(f);
    WAIT_UNTIL(has_exited(command));
    terminate_job(f, CAUSE_CANCEL);
    kill(pid, SIGCONT);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 0, 0);
}

static void test_sigterm_stops_the_runner(void **state) {
    Fixture *f = *state;
    start_script(f, "exec " SLEEP_COMMAND);
    read_reported_number(f);
    kill(read_runner_pid(f), SIGTERM);
    wait_for_result(f);
    assert_result(f, CAUSE_STOP, -1, SIGTERM);
    wait_for_child(read_runner_pid(f), WEXITED);
    assert_false(runner_is_usable(f->runner));

    replace_runner(f, NULL);
    kill(read_runner_pid(f), SIGTERM);
    wait_for_child(read_runner_pid(f), WEXITED);
    assert_false(runner_is_usable(f->runner));
}

static void drop_cap_kill(void) {
    prctl(PR_CAPBSET_DROP, CAP_KILL);
}

static void test_an_unkillable_process_does_not_block_the_job(void **state) {
    Fixture *f = *state;
    if (geteuid() != 0)
        skip(); /* only root can make another user's process */
    replace_runner(f, drop_cap_kill);
    f->job.grace_usec = 0;
    start_script(f, "setsid setpriv --reuid 65534 " SLEEP_COMMAND " & read _ <&3");
    pid_t pid = read_reported_number(f);
    resume_script(f);
    wait_for_result(f);
    assert_return_code(kill(pid, SIGKILL), errno);
    assert_result(f, CAUSE_NONE, 0, 0);
    wait_for_child(read_runner_pid(f), WEXITED);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(test_cancel_terminates_the_process_tree),
        RUNNER_TEST(test_remaining_processes_are_terminated),
        RUNNER_TEST(test_processes_forked_during_the_walk),
        RUNNER_TEST(test_orphans_are_reaped_while_the_job_runs),
        RUNNER_TEST(test_grace_period_allows_cleanup),
        RUNNER_TEST(test_sigkill_follows_the_grace_period),
        RUNNER_TEST(test_timeout),
        RUNNER_TEST(test_kill_signals_the_group),
        RUNNER_TEST(test_requests_stay_pending_until_their_job),
        RUNNER_TEST(test_cancel_races_with_the_start),
        RUNNER_TEST(test_requests_for_other_jobs_are_ignored),
        RUNNER_TEST(test_an_exit_comes_before_a_late_cancel),
        RUNNER_TEST(test_sigterm_stops_the_runner),
        RUNNER_TEST(test_an_unkillable_process_does_not_block_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
