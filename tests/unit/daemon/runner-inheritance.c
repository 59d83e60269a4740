/* What a command gets from its caller: descriptors under their own numbers, and process attributes. */
#include <sys/mman.h>

#include "runner-fixture.h"

/* The numbers collide with the runner's own descriptors, and with those under which it receives these. */
static void check_extra_fds(Fixture *f) {
    ExtraDescriptor extra[EXTRA_FDS_MAX];
    _cleanup_(buffer_clear) Buffer script = {}, expected = {};
    for (int i = 0; i < (int)EXTRA_FDS_MAX; i++) {
        int number = i == 0 ? 1030 : 3 + (i * 37) % 211;
        extra[i] = (ExtraDescriptor){.number = number, .fd = memfd_create("extra", MFD_CLOEXEC)};
        dprintf(extra[i].fd, "%d\n", number);
        buffer_printf(&script, "%s /dev/fd/%d", i == 0 ? "cat" : "", number);
        buffer_printf(&expected, "%d\n", number);
    }
    buffer_printf(&script, "; set -- /dev/fd/*; echo $#");
    buffer_printf(&expected, "%u\n", EXTRA_FDS_MAX + 4); /* with 0 to 2, and the directory's */

    f->job.fds[3] = -1;
    f->job.extra_fds = extra;
    f->job.extra_fd_count = EXTRA_FDS_MAX;
    run_script(f, script.data);
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), expected.data);
    for (size_t i = 0; i < EXTRA_FDS_MAX; i++)
        close(extra[i].fd);
    f->job.extra_fd_count = 0;
}

static void test_extra_descriptors_keep_their_numbers(void **state) {
    check_extra_fds(*state);
    check_extra_fds(*state);
}

static RunnerCredentials *make_credentials(void) {
    RunnerCredentials *credentials = calloc(1, sizeof(*credentials));
    assert_non_null(credentials);
    credentials->uid = credentials->gid = 65534;
    for (int resource = 0; resource < RLIM_NLIMITS; resource++)
        getrlimit(resource, &credentials->limits.resources[resource]);
    credentials->limits.resources[RLIMIT_NOFILE] = (struct rlimit){1500, 2000};
    credentials->limits.resources[RLIMIT_NICE] = (struct rlimit){0, 0};
    return credentials;
}

static void test_another_user_gets_descriptors_and_no_more_than_their_limits(void **state) {
    Fixture *f = *state;
    if (geteuid() != 0)
        skip(); /* only root can change user */
    _cleanup_free_ RunnerCredentials *credentials = make_credentials();
    f->job.credentials = credentials;
    f->job.directory = "/";
    check_extra_fds(f);

    ProcessAttributes attributes = {.nice = -5, .limit_mask = 1U << RLIMIT_NOFILE};
    attributes.limits[RLIMIT_NOFILE] = (struct rlimit){3000, 4000};
    f->job.attributes = &attributes;
    run_script(f, "ulimit -Sn; ulimit -Hn; nice");
    assert_string_equal(read_stored_output(f, STREAM_OUTPUT), "2000\n2000\n0\n");
}

static void test_the_higher_nice_value_applies(void **state) {
    Fixture *f = *state;
    const struct {
        int executor, caller;
        const char *expected;
    } cases[] = {{0, 17, "17\n"}, {16, 0, "16\n"}, {16, 17, "17\n"}, {18, 17, "18\n"}};
    for (size_t i = 0; i < ELEMENTSOF(cases); i++) {
        ProcessAttributes attributes = {.nice = cases[i].caller};
        f->job.attributes = &attributes;
        f->job.nice = cases[i].executor;
        run_script(f, "nice");
        assert_string_equal(read_stored_output(f, STREAM_OUTPUT), cases[i].expected);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        RUNNER_TEST(test_extra_descriptors_keep_their_numbers),
        RUNNER_TEST(test_another_user_gets_descriptors_and_no_more_than_their_limits),
        RUNNER_TEST(test_the_higher_nice_value_applies),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
