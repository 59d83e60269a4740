/* A job's result after its daemon or its runner has died. */
#include <linux/capability.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "runner-fixture.h"
#include "runner/handle/launch.h"
#include "runner/handle/record-file.h"
#include "runner/protocol/job-message.h"

#define DETACHED_COMMAND "setsid env -i /bin/sh -c 'trap \"\" TERM; echo $$ >&3; exec sleep 600'"

static void kill_runner(Fixture *f) {
    pid_t pid = read_runner_pid(f);
    assert_return_code(kill(pid, SIGKILL), errno);
    wait_for_child(pid, WEXITED);
}

static void assert_vanished(Fixture *f, const char *expected_error) {
    wait_for_result(f);
    assert_result(f, CAUSE_VANISHED, -1, 0);
    assert_contains(f->result.error, expected_error);
}

static bool is_listed(uint64_t runner_id, void *userdata) {
    return userdata && runner_id == *(uint64_t *)userdata;
}

static void test_adopt_before_the_job_was_sent(void **state) {
    Fixture *f = *state;
    crash_and_adopt(f);
    assert_int_equal(runner_wait(f->runner, &f->result), 0);

    replace_runner(f, NULL);
    run_script(f, "true");
    f->job.task_id++;
    crash_and_adopt(f);
    assert_int_equal(runner_wait(f->runner, &f->result), 0);

    replace_runner(f, NULL);
    run_script(f, "false");
    f->job.attempt++;
    crash_and_adopt(f);
    assert_int_equal(runner_wait(f->runner, &f->result), 0);
    assert_int_equal(runner_start(f->runner, &f->job), -EPIPE);
}

static void test_adopt_after_a_partial_job_message(void **state) {
    Fixture *f = *state;
    uint64_t id = 0;
    int socket_fds[2], record = record_file_create(f->runner_directory, &id);
    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, socket_fds), 0);
    pid_t pid = launch_runner(f->runner_directory, socket_fds[1], record);
    assert_int_equal(record_file_initialize(f->runner_directory, record, id, pid), 0);

    _cleanup_(buffer_clear) Buffer message = {};
    f->job.fds[3] = -1;
    SET_STRINGS(&f->job.argv, "touch", "ran");
    assert_int_equal(job_encode(&message, &f->job, 1), 0);
    assert_int_equal(write_all(socket_fds[0], message.data, message.size - 1), 0);
    close(socket_fds[0]);
    close(socket_fds[1]);
    close(record);

    f->runner = runner_free(f->runner);
    assert_int_equal(runner_adopt(f->runner_directory, id, f->job.task_id, 1, &f->runner), 0);
    assert_int_equal(runner_wait(f->runner, &f->result), 0);
    assert_false(path_exists(get_path(f, "ran")));
}

static void test_adopt_with_the_job_in_the_socket(void **state) {
    Fixture *f = *state;
    for (int cancel = 0; cancel < 2; cancel++) {
        replace_runner(f, NULL);
        pid_t pid = read_runner_pid(f);
        stop_child(pid);
        start_script(f, "exit 4");
        crash_and_adopt(f);
        if (cancel)
            assert_int_equal(runner_terminate(f->runner, f->job.task_id, CAUSE_CANCEL), 0);
        kill(pid, SIGCONT);
        wait_for_result(f);
        assert_result(f, cancel ? CAUSE_CANCEL : CAUSE_NONE, cancel ? -1 : 4, 0);
    }
}

static void test_adopt_a_running_job(void **state) {
    Fixture *f = *state;
    start_script(f, "echo before; echo 1 >&3; read _ <&3; echo after; exit 5");
    read_reported_number(f);
    crash_and_adopt(f);
    crash_and_adopt(f);
    resume_script(f);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 5, 0);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "before\nafter\n");
}

static void test_requests_reach_an_adopted_job(void **state) {
    Fixture *f = *state;
    start_script(f, "trap 'echo 2 >&3; exec sleep 600' USR2; sh -c 'echo 1 >&3; exec sleep 600'");
    read_reported_number(f);
    crash_and_adopt(f);
    assert_int_equal(runner_kill(f->runner, f->job.task_id, SIGUSR2), 0);
    assert_int_equal(read_reported_number(f), 2);
    assert_int_equal(runner_terminate(f->runner, f->job.task_id, CAUSE_STOP), 0);
    wait_for_result(f);
    assert_result(f, CAUSE_STOP, -1, SIGTERM);
    assert_int_equal(runner_terminate(f->runner, f->job.task_id, CAUSE_STOP), 0);
}

static void test_adopt_a_finished_job(void **state) {
    Fixture *f = *state;
    f->job.separate_stderr = true;
    run_script(f, "echo out; echo error >&2; exit 6");
    uint64_t finish_time = f->result.finish_time;
    kill_runner(f);

    f->result = (RunnerResult){};
    crash_and_adopt(f);
    wait_for_result(f);
    assert_result(f, CAUSE_NONE, 6, 0);
    assert_int_equal(f->result.finish_time, finish_time);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "out\n");
    assert_string_equal(read_stored_output(f, STREAM_ERROR), "error\n");
}

static void test_an_idle_runner_is_killed(void **state) {
    Fixture *f = *state;
    assert_true(runner_is_usable(f->runner));
    kill_runner(f);
    assert_false(runner_is_usable(f->runner));
    SET_STRINGS(&f->job.argv, "true");
    assert_int_equal(runner_start(f->runner, &f->job), -EPIPE);

    replace_runner(f, NULL);
    stop_child(read_runner_pid(f));
    start_script(f, "true");
    kill_runner(f);
    assert_int_equal(runner_wait(f->runner, &f->result), 0);
    assert_false(runner_is_usable(f->runner));
}

static void test_a_busy_runner_is_killed(void **state) {
    Fixture *f = *state;
    Runner *unrelated_runner = TAKE_PTR(f->runner);
    SET_STRINGS(&f->job.argv, "sh", "-c", "echo $$ >&3; exec sleep 600");
    assert_int_equal(runner_start(unrelated_runner, &f->job), 0);
    pid_t unrelated_pid = read_reported_number(f);

    for (int adopt = 0; adopt < 2; adopt++) {
        replace_runner(f, NULL);
        start_script(f, "(" DETACHED_COMMAND " &); read _ <&3; echo $$ >&3; exec sleep 600");
        pid_t detached_pid = read_reported_number(f);
        resume_script(f);
        pid_t command = read_reported_number(f);
        kill_runner(f);
        WAIT_UNTIL(has_exited(command));
        assert_false(has_exited(detached_pid));

        if (adopt)
            crash_and_adopt(f);
        assert_vanished(f, "killed");
        assert_true(has_exited(detached_pid));
    }

    assert_false(has_exited(unrelated_pid));
    runner_free(TAKE(f->runner, unrelated_runner));
}

static void test_a_vanished_job_keeps_its_output(void **state) {
    Fixture *f = *state;
    start_script(f, "echo so far; exec sleep 600");
    WAIT_UNTIL(path_exists(get_output_path(f, STREAM_OUTPUT)) && strchr(read_file(f, f->path), '\n'));
    kill_runner(f);
    assert_vanished(f, "killed");
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "so far\n");
    assert_inline(f, STREAM_ERROR, "");
}

/* Without CAP_SYS_RESOURCE, root's prlimit() calls fail as an unprivileged user's do. */
static void set_may_read_limits(bool allowed) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {};
    assert_return_code(syscall(SYS_capget, &header, sets), errno);
    sets[0].effective = sets[0].permitted & ~(allowed ? 0U : CAP_TO_MASK(CAP_SYS_RESOURCE));
    assert_return_code(syscall(SYS_capset, &header, sets), errno);
}

static void test_a_process_that_changed_its_group_is_killed(void **state) {
    Fixture *f = *state;
    if (geteuid() != 0)
        skip(); /* only root is sure to have another group to change to */
    start_script(f, "setpriv --regid 65534 --clear-groups " DETACHED_COMMAND " & wait");
    pid_t detached_pid = read_reported_number(f);
    kill_runner(f);
    set_may_read_limits(false);
    assert_vanished(f, "killed");
    set_may_read_limits(true);
    assert_true(has_exited(detached_pid));
}

static void test_delete_stale_records(void **state) {
    Fixture *f = *state;
    uint64_t idle = runner_get_id(f->runner);
    replace_runner(f, NULL);
    uint64_t needed = runner_get_id(f->runner);

    replace_runner(f, NULL);
    uint64_t killed = runner_get_id(f->runner);
    start_script(f, DETACHED_COMMAND " & wait");
    pid_t detached_pid = read_reported_number(f);
    kill_runner(f);

    replace_runner(f, NULL);
    write_file(get_record_path(f, 1024), 0600, "", 0);
    write_file(get_path(f, "records/notes"), 0600, "", 0);
    assert_int_equal(runner_directory_delete_stale_records(f->runner_directory, is_listed, &needed), 0);

    assert_true(has_exited(detached_pid));
    assert_false(path_exists(get_record_path(f, idle)) || path_exists(get_record_path(f, killed)) ||
                 path_exists(get_record_path(f, 1024)));
    assert_true(path_exists(get_record_path(f, needed)) && path_exists(get_path(f, "records/notes")));
    struct stat status;
    assert_return_code(stat(get_record_path(f, runner_get_id(f->runner)), &status), errno);
    assert_int_equal(status.st_mode & 0777, 0600);

    runner_directory_delete_record(f->runner_directory, needed);
    assert_false(path_exists(get_record_path(f, needed)));
}

static void rewrite_header(Fixture *f, pid_t pid, char boot_id_character) {
    RecordHeader header = {};
    read_file(f, get_record_path(f, runner_get_id(f->runner)));
    assert_int_equal(record_header_decode(f->file.data, f->file.size, &header), 0);
    header.pid = pid;
    if (boot_id_character)
        header.boot_id[0] = boot_id_character;
    record_header_encode(f->file.data, &header);
    write_file(f->path, 0600, f->file.data, f->file.size);
}

static void test_adopt_a_version_1_record(void **state) {
    Fixture *f = *state;
    RecordHeader header = {};
    read_file(f, RECORD_VERSION_1);
    assert_int_equal(record_header_decode(f->file.data, f->file.size, &header), 0);
    memcpy(header.boot_id, runner_directory_get_boot_id(f->runner_directory), BOOT_ID_SIZE);
    record_header_encode(f->file.data, &header);
    write_file(get_record_path(f, header.runner_id), 0600, f->file.data, f->file.size);

    f->runner = runner_free(f->runner);
    assert_int_equal(runner_adopt(f->runner_directory, header.runner_id, 0xa1b2c3d4e5, 3, &f->runner), 0);
    wait_for_result(f);
    assert_result(f, CAUSE_TIMEOUT, -1, SIGTERM);
}

static void test_stop_runners(void **state) {
    Fixture *f = *state;
    start_script(f, DETACHED_COMMAND " & wait");
    pid_t detached_pid = read_reported_number(f);
    kill_runner(f);

    replace_runner(f, NULL);
    start_script(f, "echo $$ >&3; exec sleep 600");
    pid_t command = read_reported_number(f);
    stop_child(read_runner_pid(f));
    crash_and_adopt(f);

    assert_int_equal(runner_directory_stop_runners(f->runner_directory), 0);
    assert_true(has_exited(detached_pid) && has_exited(command));
    wait_for_result(f);
    assert_result(f, CAUSE_STOP, -1, SIGTERM);
}

static void test_a_reused_pid_is_never_signalled(void **state) {
    Fixture *f = *state;
    start_script(f, "echo 1 >&3; exec sleep 600");
    read_reported_number(f);
    kill_runner(f);

    /* Any signal but SIGKILL stays pending in this process, and is seen there. */
    sigset_t all, before, pending;
    sigfillset(&all);
    sigdelset(&all, SIGALRM);
    sigdelset(&all, SIGCHLD);
    sigprocmask(SIG_BLOCK, &all, &before);
    rewrite_header(f, getpid(), 0);
    crash_and_adopt(f);
    assert_int_equal(runner_terminate(f->runner, f->job.task_id, CAUSE_CANCEL), 0);
    assert_int_equal(runner_kill(f->runner, f->job.task_id, SIGKILL), 0);
    assert_vanished(f, "killed");
    assert_int_equal(runner_directory_delete_stale_records(f->runner_directory, is_listed, NULL), 0);

    sigemptyset(&pending);
    sigpending(&pending);
    assert_true(sigisemptyset(&pending));
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static void test_invalid_records(void **state) {
    Fixture *f = *state;
    run_script(f, "true");
    crash_and_adopt(f);
    _cleanup_free_ char *path = strdup(get_record_path(f, runner_get_id(f->runner)));
    read_file(f, path);

    const struct {
        size_t offset;
        const char *expected_error;
    } corruptions[] = {
        {0, "damaged"}, {9, "later release"}, {12, "damaged"}, {RECORD_HEADER_SIZE + 20, "damaged"}};
    for (size_t i = 0; i < ELEMENTSOF(corruptions); i++) {
        f->file.data[corruptions[i].offset] ^= 1;
        write_file(path, 0600, f->file.data, f->file.size);
        f->file.data[corruptions[i].offset] ^= 1;
        crash_and_adopt(f);
        assert_vanished(f, corruptions[i].expected_error);
    }

    write_file(path, 0600, f->file.data, f->file.size);
    rewrite_header(f, getpid(), 'x');
    crash_and_adopt(f);
    assert_vanished(f, "went down");
}

static void test_a_job_without_a_record_is_killed(void **state) {
    Fixture *f = *state;
    start_script(f, DETACHED_COMMAND " & wait");
    pid_t detached_pid = read_reported_number(f), pid = read_runner_pid(f);
    runner_directory_delete_record(f->runner_directory, runner_get_id(f->runner));
    crash_and_adopt(f);
    assert_vanished(f, "missing");
    assert_true(has_exited(detached_pid) && has_exited(pid));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(test_adopt_before_the_job_was_sent),
        RUNNER_TEST(test_adopt_after_a_partial_job_message),
        RUNNER_TEST(test_adopt_with_the_job_in_the_socket),
        RUNNER_TEST(test_adopt_a_running_job),
        RUNNER_TEST(test_requests_reach_an_adopted_job),
        RUNNER_TEST(test_adopt_a_finished_job),
        RUNNER_TEST(test_an_idle_runner_is_killed),
        RUNNER_TEST(test_a_busy_runner_is_killed),
        RUNNER_TEST(test_a_vanished_job_keeps_its_output),
        RUNNER_TEST(test_a_process_that_changed_its_group_is_killed),
        RUNNER_TEST(test_delete_stale_records),
        RUNNER_TEST(test_adopt_a_version_1_record),
        RUNNER_TEST(test_stop_runners),
        RUNNER_TEST(test_a_reused_pid_is_never_signalled),
        RUNNER_TEST(test_invalid_records),
        RUNNER_TEST(test_a_job_without_a_record_is_killed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
