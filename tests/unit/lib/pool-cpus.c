/* The CPU quota, read from a directory that imitates /proc/self and the cgroup file systems. */
#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pool-support.h"
#include "pool/cpus.h"

static int enter_directory(void **state) {
    char *directory = strdup("/tmp/pool-cpus-XXXXXX");

    *state = directory;
    return directory && mkdtemp(directory) ? chdir(directory) : -1;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *position) {
    return remove(path);
}

static int remove_directory(void **state) {
    int r = nftw(*state, remove_entry, 8, FTW_DEPTH | FTW_PHYS);

    free(*state);
    return r;
}

static void write_file(const char *path, const char *text) {
    char parent[PATH_MAX];

    for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
        snprintf(parent, sizeof(parent), "%.*s", (int)(slash - path), path);
        mkdir(parent, 0700);
    }
    FILE *file = fopen(path, "we");
    assert_non_null(file);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

static uint32_t read_quota(void) {
    return pool_read_cpu_quota("cgroup", "mountinfo");
}

static void test_v2_takes_the_lowest_ancestor_rounded_up(void **state) {
    assert_int_equal(read_quota(), UINT32_MAX);
    write_file("cgroup", "0::/a/b/c\n");
    write_file("mountinfo", "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n"
                            "30 22 0:26 / fs rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n");
    write_file("fs/a/b/cpu.max", "max 100000\n");
    assert_int_equal(read_quota(), UINT32_MAX);
    write_file("fs/a/b/c/cpu.max", "800000 100000\n");
    assert_int_equal(read_quota(), 8);
    write_file("fs/a/cpu.max", "125000 50000\n");
    assert_int_equal(read_quota(), 3);
    write_file("fs/cpu.max", "1000 100000\n");
    assert_int_equal(read_quota(), 1);
}

static void test_v2_in_a_cgroup_namespace(void **state) {
    write_file("cgroup", "0::/\n");
    write_file("mountinfo", "30 22 0:26 / fs rw - cgroup2 cgroup rw\n");
    write_file("fs/cpu.max", "200000 100000\n");
    assert_int_equal(read_quota(), 2);
}

static void test_v1_with_a_mounted_subtree(void **state) {
    write_file("cgroup", "3:cpuset:/other\n2:cpu,cpuacct:/box\\x2d1/job\n0::/\n");
    write_file("mountinfo", "30 22 0:26 / unified rw - cgroup2 cgroup2 rw\n"
                            "31 22 0:27 / other rw - cgroup cgroup rw,cpuset\n"
                            "32 22 0:28 /box other rw - cgroup cgroup rw,cpu,cpuacct\n"
                            "33 22 0:28 /box\\134x2d1 c\\040pu rw - cgroup cgroup rw,cpu,cpuacct\n");
    write_file("other/cpu.cfs_quota_us", "100000\n");
    write_file("other/cpu.cfs_period_us", "100000\n");
    write_file("c pu/job/cpu.cfs_quota_us", "-1\n");
    write_file("c pu/job/cpu.cfs_period_us", "100000\n");
    assert_int_equal(read_quota(), UINT32_MAX);
    write_file("c pu/cpu.cfs_quota_us", "350000\n");
    write_file("c pu/cpu.cfs_period_us", "100000\n");
    assert_int_equal(read_quota(), 4);
    write_file("c pu/job/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(read_quota(), 2);
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, enter_directory, remove_directory)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(test_v2_takes_the_lowest_ancestor_rounded_up),
        TEST(test_v2_in_a_cgroup_namespace),
        TEST(test_v1_with_a_mounted_subtree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
