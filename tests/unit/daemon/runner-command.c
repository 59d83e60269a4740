/* A command's initial process state, and the errors when it cannot start. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "basic/proc.h"
#include "runner-fixture.h"

static void assert_prints(Fixture *f, const char *script, const char *text) {
    run_script(f, script);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), text);
    assert_result(f, CAUSE_NONE, 0, 0);
}

static void assert_not_started(Fixture *f, const char *command, int exit_code, const char *error) {
    SET_STRINGS(&f->job.argv, command);
    run_job(f);
    assert_result(f, CAUSE_NOT_STARTED, exit_code, 0);
    assert_contains(f->result.error, error);
}

static void test_status_and_resource_usage(void **state) {
    Fixture *f = *state;
    uint64_t before = now_usec(CLOCK_REALTIME);
    run_script(f, "dd if=/dev/zero of=/dev/null bs=32M count=1 status=none; exit 255");
    assert_result(f, CAUSE_NONE, 255, 0);
    assert_in_range(f->result.finish_time, before, now_usec(CLOCK_REALTIME));
    assert_true(f->result.run_usec > 0 && f->result.cpu_usec > 0 && f->result.memory_peak >= 32 << 20);

    run_script(f, "kill -USR1 $$");
    assert_result(f, CAUSE_NONE, -1, SIGUSR1);
    run_script(f, "exit 127");
    assert_result(f, CAUSE_NONE, 127, 0);
}

static void test_arguments_and_environment_are_passed_unchanged(void **state) {
    Fixture *f = *state;
    SET_STRINGS(&f->job.argv, "printf", "[%s]", "$$ ${X} %n", "", "a\nb", "'\"", "\xe9");
    run_job(f);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "[$$ ${X} %n][][a\nb]['\"][\xe9]");

    SET_STRINGS(&f->job.argv, "cat", "/proc/self/environ");
    SET_STRINGS(&f->job.environment, "B=\xe9\n", "A=", "B=twice");
    run_job(f);
    read_stored_output(f, STREAM_OUTPUT);
    assert_int_equal(f->file.size, f->job.environment.size);
    assert_memory_equal(f->file.data, f->job.environment.data, f->file.size);
}

static void test_long_command_lines(void **state) {
    Fixture *f = *state;
    SET_STRINGS(&f->job.argv, "sh", "-c", "echo $#", "sh");
    for (int i = 0; i < 50000; i++)
        nulstr_append(&f->job.argv, "0123456789", 10);
    run_job(f);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "50000\n");

    _cleanup_(buffer_clear) Buffer argument = {};
    buffer_printf(&argument, "%*s", NULSTR_BYTES_MAX, "");
    SET_STRINGS(&f->job.argv, "true", argument.data);
    run_job(f);
    assert_result(f, CAUSE_NOT_STARTED, 126, 0);
    assert_contains(f->result.error, strerror(E2BIG));
}

static void ignore_sighup_and_leak_fd(void) {
    signal(SIGHUP, SIG_IGN);
    dup2(STDERR_FILENO, 200);
}

static void test_clean_start(void **state) {
    Fixture *f = *state;
    replace_runner(f, ignore_sighup_and_leak_fd);
    signal(SIGHUP, SIG_DFL);
    close(200);

    SET_STRINGS(&f->job.argv, "grep", "^Sig[BI]", "/proc/self/status");
    run_job(f);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT),
                        "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000\n");

    assert_prints(f, "ls /proc/$$/fd; :", "0\n1\n2\n3\n");
    f->job.fds[3] = -1;
    assert_prints(f, "ls /proc/$$/fd; readlink /proc/$$/fd/0", "0\n1\n2\n/dev/null\n");
    f->job.umask = 027;
    f->job.nice = 19;
    f->job.directory = "/usr";
    assert_prints(f, "umask; nice; ulimit -n; pwd", "0027\n19\n1024\n/usr\n");
    assert_prints(f, "test $(cut -d' ' -f6 /proc/$$/stat) = $$", "");
    assert_prints(f, "tr -d '\\0' </proc/$PPID/cmdline; cat /proc/$PPID/comm",
                  "executord-runnerexecutord-runne\n");
    assert_int_equal(getsid(read_runner_pid(f)), read_runner_pid(f));
}

static void set_nice_irreversibly(void) {
    prctl(PR_CAPBSET_DROP, CAP_SYS_NICE);
    setpriority(PRIO_PROCESS, 0, 19);
}

static void test_nice_under_a_niced_daemon(void **state) {
    Fixture *f = *state;
    replace_runner(f, set_nice_irreversibly);
    assert_return_code(prlimit(read_runner_pid(f), RLIMIT_NICE, &(struct rlimit){}, NULL), errno);

    assert_prints(f, "nice", "19\n");
    f->job.nice = 5;
    assert_not_started(f, "true", 126, "Cannot lower the nice value to 5 for \"true\"");
}

static void test_path_and_scripts(void **state) {
    Fixture *f = *state;
    const char script[] = "echo \"$0 $1\"\n";
    assert_int_equal(mkdir(get_path(f, "bin"), 0700), 0);
    write_file(get_path(f, "bin/tool"), 0700, script, strlen(script));
    write_file(get_path(f, "tool"), 0600, script, strlen(script));

    SET_STRINGS(&f->job.environment, "PATH=/nowhere:.:bin");
    SET_STRINGS(&f->job.argv, "tool", "ran");
    run_job(f);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "bin/tool ran\n");
    assert_not_started(f, "true", 127, "\"true\": Command not found");

    SET_STRINGS(&f->job.environment, "PATH=:/usr/bin");
    assert_not_started(f, "tool", 126, "\"tool\": Permission denied");

    /* ELOOP in a PATH directory still gives exit code 127, not 126. */
    assert_int_equal(symlink("loop", get_path(f, "loop")), 0);
    SET_STRINGS(&f->job.environment, "PATH=loop");
    assert_not_started(f, "missing", 127, "Command not found");
}

static void test_failures_to_start(void **state) {
    Fixture *f = *state;
    assert_not_started(f, "no\033such", 127, "Cannot run \"no\033such\": Command not found");
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT),
                        "executord: Cannot run \"no\\x1bsuch\": Command not found\n");
    assert_not_started(f, "", 127, "Command not found");
    assert_not_started(f, "./missing", 127, "\"./missing\": No such file");
    assert_not_started(f, "/usr", 126, "\"/usr\": Permission denied");

    char long_name[1000] = {};
    assert_not_started(f, memset(long_name, 'x', sizeof(long_name) - 1), 127, "x...\": Command not found");

    f->job.directory = "/no/such/directory";
    assert_not_started(f, "true", 126, "Cannot change to directory \"/no/such/directory\": No such file");
    f->job.directory = "/";
    assert_prints(f, "echo well", "well\n");
}

static void test_no_start_without_a_record(void **state) {
    Fixture *f = *state;
    assert_return_code(prlimit(read_runner_pid(f), RLIMIT_FSIZE, &(struct rlimit){}, NULL), errno);
    run_script(f, "echo >ran");
    assert_result(f, CAUSE_NOT_STARTED, 126, 0);
    assert_contains(f->result.error, "Cannot record the start");
    assert_false(path_exists(get_path(f, "ran")));
}

static void test_invalid_jobs_are_rejected(void **state) {
    Fixture *f = *state;
    assert_int_equal(runner_start(f->runner, &f->job), -EINVAL);
    SET_STRINGS(&f->job.argv, "true");
    RunnerJob job = f->job;
    job.task_id = UINT64_C(1) << 48;
    assert_int_equal(runner_start(f->runner, &job), -EINVAL);
    job = f->job;
    job.fds[1] = INT_MAX;
    assert_int_equal(runner_start(f->runner, &job), -EBADF);
    assert_prints(f, "echo well", "well\n");
}

static void test_input(void **state) {
    Fixture *f = *state;
    buffer_printf(&f->job.input, "%*s", PAYLOAD_BYTES_MAX, "end");
    assert_prints(f, "tr -d ' '", "end");
    assert_prints(f, ": it need not be read", "");

    f->job.fds[STDIN_FILENO] = f->job.fds[STDOUT_FILENO] = f->job_channel;
    resume_script(f);
    assert_prints(f, "read _; echo 7; echo collected >&2", "collected\n");
    assert_int_equal(read_reported_number(f), 7);
}

static int count_descriptors(pid_t pid) {
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    _cleanup_(closedirp) DIR *directory = opendir(path);
    int count = 0;
    while (directory && readdir(directory))
        count++;
    return count;
}

static void test_descriptors_are_few_and_do_not_leak(void **state) {
    Fixture *f = *state;
    f->runner = runner_free(f->runner);
    int own_fd_count = count_descriptors(getpid());
    replace_runner(f, NULL);
    run_script(f, "true");
    int runner_fd_count = count_descriptors(read_runner_pid(f));

    f->job.separate_stderr = true;
    buffer_printf(&f->job.input, "text");
    run_script(f, "seq 9999; seq 9999 >&2; setsid sleep 600 &");
    assert_not_started(f, "missing", 127, "not found");
    assert_int_equal(count_descriptors(getpid()), own_fd_count + 1);
    assert_int_equal(count_descriptors(read_runner_pid(f)), runner_fd_count);
}

static void test_program_fd_survives_an_upgrade(void **state) {
    Fixture *f = *state;
    run_script(f, "cp '" RUNNER_PROGRAM "' program");
    f->runner = runner_free(f->runner);
    f->runner_directory = runner_directory_free(f->runner_directory);
    assert_int_equal(runner_directory_new_with_program(get_path(f, "program"), f->directory, f->directory,
                                                       &f->runner_directory),
                     0);

    assert_int_equal(unlink(get_path(f, "program")), 0);
    write_file(get_path(f, "program"), 0700, "other", 5);
    replace_runner(f, NULL);
    run_script(f, "exit 9");
    assert_result(f, CAUSE_NONE, 9, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(test_status_and_resource_usage),
        RUNNER_TEST(test_arguments_and_environment_are_passed_unchanged),
        RUNNER_TEST(test_long_command_lines),
        RUNNER_TEST(test_clean_start),
        RUNNER_TEST(test_nice_under_a_niced_daemon),
        RUNNER_TEST(test_path_and_scripts),
        RUNNER_TEST(test_failures_to_start),
        RUNNER_TEST(test_no_start_without_a_record),
        RUNNER_TEST(test_invalid_jobs_are_rejected),
        RUNNER_TEST(test_input),
        RUNNER_TEST(test_descriptors_are_few_and_do_not_leak),
        RUNNER_TEST(test_program_fd_survives_an_upgrade),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
