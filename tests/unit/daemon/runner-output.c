/* Where a command's output is kept, and how much of it. */
#include <sys/param.h>
#include <sys/resource.h>

#include "runner-fixture.h"
#include "runner/protocol/output.h"

static off_t get_file_size(const char *path) {
    struct stat status;
    return stat(path, &status) < 0 ? -1 : status.st_size;
}

static void append_numbers(Buffer *text, size_t size) {
    for (int i = 1; text->size < size; i++)
        buffer_printf(text, "%d\n", i);
    text->size = size;
}

/* Compares the stored output with a reference implementation of `limit`. */
static void assert_limited(Fixture *f, const Buffer *full_output, size_t limit) {
    _cleanup_(buffer_clear) Buffer expected = {};
    if (full_output->size <= limit)
        buffer_append(&expected, full_output->data, full_output->size);
    else {
        size_t tail = MIN(limit / 2, 1U << 20);
        buffer_append(&expected, full_output->data, limit - tail);
        buffer_printf(&expected, "\n[executord: %zu bytes of output left out]\n", full_output->size - limit);
        buffer_append(&expected, full_output->data + full_output->size - tail, tail);
    }
    read_stored_output(f, STREAM_OUTPUT);
    assert_int_equal(f->result.output[STREAM_OUTPUT].omitted,
                     full_output->size - MIN(full_output->size, limit));
    assert_int_equal(f->file.size, expected.size);
    assert_true(memcmp(f->file.data, expected.data, expected.size) == 0);
}

static void test_short_output_needs_no_file(void **state) {
    Fixture *f = *state;
    do { /* on a busy machine even this command can be too slow */
        f->job.task_id++;
        run_script(f, "printf %4096s ''");
    } while (f->result.output[STREAM_OUTPUT].in_file);
    assert_int_equal(f->result.output[STREAM_OUTPUT].size, INLINE_OUTPUT_MAX);
    assert_false(path_exists(get_output_path(f, STREAM_OUTPUT)));

    f->job.umask = 0777;
    run_script(f, "printf %4097s ''");
    assert_true(f->result.output[STREAM_OUTPUT].in_file);
    struct stat status;
    assert_return_code(stat(get_output_path(f, STREAM_OUTPUT), &status), errno);
    assert_int_equal(status.st_mode & 0777, 0600);
    assert_int_equal(status.st_size, INLINE_OUTPUT_MAX + 1);
}

static void test_streams(void **state) {
    Fixture *f = *state;
    const char *script = "echo 1; echo 2 >&2; echo 3; echo 4 >/dev/stderr";
    run_script(f, script);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "1\n2\n3\n4\n");
    assert_inline(f, STREAM_ERROR, "");

    f->job.separate_stderr = true;
    run_script(f, script);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "1\n3\n");
    assert_string_equal(read_stored_output(f, STREAM_ERROR), "2\n4\n");

    run_script(f, "printf %200000s e >&2; printf %100000s o");
    assert_int_equal(strlen(read_stored_output(f, STREAM_OUTPUT)), 100000);
    assert_int_equal(strlen(read_stored_output(f, STREAM_ERROR)), 200000);
}

static void test_a_follower_sees_output_incrementally(void **state) {
    Fixture *f = *state;
    _cleanup_close_ int follower_fd =
        open(get_output_path(f, STREAM_OUTPUT), O_RDONLY | O_CREAT | O_CLOEXEC, 0600);
    start_script(f, "echo one; read _ <&3; echo two; read _ <&3");
    WAIT_UNTIL(lseek(follower_fd, 0, SEEK_END) == 4);
    resume_script(f);
    WAIT_UNTIL(lseek(follower_fd, 0, SEEK_END) == 8);
    resume_script(f);
    wait_for_result(f);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "one\ntwo\n");

    f->job.attempt = 2;
    start_script(f, "echo 1 >&3; read _ <&3; printf %5000s ''");
    read_reported_number(f);
    assert_int_equal(lseek(follower_fd, 0, SEEK_END), 0);
    resume_script(f);
    wait_for_result(f);
    assert_int_equal(lseek(follower_fd, 0, SEEK_END), 5000);
}

static void test_large_output_and_its_limit(void **state) {
    Fixture *f = *state;
    _cleanup_(buffer_clear) Buffer full_output = {};
    append_numbers(&full_output, 1 << 20);
    for (int doubling = 0; doubling < 4; doubling++) {
        buffer_reserve(&full_output, full_output.size);
        buffer_append(&full_output, full_output.data + 1, full_output.size - 1);
    }
    write_file(get_path(f, "text"), 0600, full_output.data, full_output.size);

    const size_t limits[] = {SIZE_MAX, full_output.size, full_output.size - 1, 5 << 20, 100001, 100, 1, 0};
    for (size_t i = 0; i < ELEMENTSOF(limits); i++) {
        f->job.task_id++;
        f->job.output_limit = limits[i];
        run_script(f, "cat text");
        assert_result(f, CAUSE_NONE, 0, 0);
        assert_limited(f, &full_output, limits[i]);
        assert_int_equal(f->result.omitted_output_bytes, full_output.size - MIN(full_output.size, limits[i]));
    }
}

static void test_limit_applies_for_any_chunk_sizes(void **state) {
    Fixture *f = *state;
    _cleanup_close_ int directory = open(get_path(f, "output"), O_RDONLY | O_CLOEXEC);
    _cleanup_(buffer_clear) Buffer full_output = {};
    append_numbers(&full_output, 10000);

    srandom(1);
    for (int iteration = 0; iteration < 2000; iteration++) {
        long scale = iteration % 50 == 0 ? 10000 : 40;
        size_t limit = (size_t)(random() % scale);
        full_output.size = (size_t)(random() % scale);

        Output output = output_init(directory, f->job.task_id, STREAM_OUTPUT, limit, f->result.output);
        for (size_t offset = 0, size; offset < full_output.size; offset += size) {
            size = 1 + (size_t)random() % (full_output.size - offset);
            output_append(&output, full_output.data + offset, size);
        }
        assert_int_equal(output_finish(&output), 0);
        assert_limited(f, &full_output, limit);
    }
}

static void test_output_that_cannot_be_written(void **state) {
    Fixture *f = *state;
    start_script(f, "echo 1 >&3; read _ <&3; head -c 3000000 /dev/zero && echo 2 >&3");
    read_reported_number(f);
    assert_return_code(prlimit(read_runner_pid(f), RLIMIT_FSIZE, &(struct rlimit){100000, 100000}, NULL),
                       errno);
    resume_script(f);
    wait_for_result(f);
    assert_result(f, CAUSE_OUTPUT, 0, 0);
    assert_contains(f->result.error, strerror(EFBIG));
    assert_int_equal(read_reported_number(f), 2);
    assert_int_equal(f->result.output[STREAM_OUTPUT].size, 100000);
    assert_int_equal(get_file_size(get_output_path(f, STREAM_OUTPUT)), 100000);

    f->job.task_id++;
    assert_int_equal(mkdir(get_output_path(f, STREAM_OUTPUT), 0700), 0);
    run_script(f, "seq 100000");
    assert_result(f, CAUSE_OUTPUT, 0, 0);

    start_script(f, "seq 100000; echo 1 >&3; exec sleep 600");
    read_reported_number(f);
    assert_int_equal(runner_terminate(f->runner, f->job.task_id, CAUSE_CANCEL), 0);
    wait_for_result(f);
    assert_result(f, CAUSE_CANCEL, -1, SIGTERM);
}

static void test_a_pipe_open_in_an_unrelated_process_does_not_block_the_job(void **state) {
    Fixture *f = *state;
    start_script(f, "echo $$ >&3; read _ <&3; echo last");
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd/2", read_reported_number(f));
    _cleanup_close_ int write_fd = open(path, O_WRONLY | O_CLOEXEC);
    assert_return_code(write_fd, errno);
    resume_script(f);
    wait_for_result(f);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "last\n");
}

static void test_output_written_by_the_daemon(void **state) {
    Fixture *f = *state;
    RunnerOutput *stored = &f->result.output[STREAM_OUTPUT];
    _cleanup_(buffer_clear) Buffer reply = {};
    assert_int_equal(runner_directory_write_output(f->runner_directory, f->job.task_id, &reply, 100, stored),
                     0);
    assert_inline(f, STREAM_OUTPUT, "");
    assert_false(path_exists(get_output_path(f, STREAM_OUTPUT)));

    append_numbers(&reply, 50000);
    assert_int_equal(
        runner_directory_write_output(f->runner_directory, f->job.task_id, &reply, 20000, stored), 0);
    assert_limited(f, &reply, 20000);

    reply.size = 4;
    assert_int_equal(
        runner_directory_write_output(f->runner_directory, f->job.task_id, &reply, 20000, stored), 0);
    assert_inline(f, STREAM_OUTPUT, "1\n2\n");
    assert_int_equal(get_file_size(get_output_path(f, STREAM_OUTPUT)), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(test_short_output_needs_no_file),
        RUNNER_TEST(test_streams),
        RUNNER_TEST(test_a_follower_sees_output_incrementally),
        RUNNER_TEST(test_large_output_and_its_limit),
        RUNNER_TEST(test_limit_applies_for_any_chunk_sizes),
        RUNNER_TEST(test_output_that_cannot_be_written),
        RUNNER_TEST(test_a_pipe_open_in_an_unrelated_process_does_not_block_the_job),
        RUNNER_TEST(test_output_written_by_the_daemon),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
