#include "directory.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/io.h"
#include "runner/protocol/output.h"

DEFINE_CLEANUP(RunnerDirectory *, runner_directory_free)

static int read_boot_id(char out[static BOOT_ID_SIZE]) {
    _cleanup_close_ int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    return fd < 0 ? -errno : read_exactly(fd, out, BOOT_ID_SIZE);
}

static int open_path(int *fd, const char *path, int flags) {
    *fd = open(path, flags | O_CLOEXEC);
    return *fd < 0 ? -errno : 0;
}

int runner_directory_new_with_program(const char *program, const char *records_path, const char *output_path,
                                      RunnerDirectory **ret) {
    _cleanup_(runner_directory_freep) RunnerDirectory *directory = malloc(sizeof(*directory));
    if (!directory)
        return -ENOMEM;
    *directory =
        (RunnerDirectory){.program_fd = -1, .limits_program_fd = -1, .records_fd = -1, .output_fd = -1};

    char limits_program[PATH_MAX];
    const char *slash = strrchr(program, '/');
    snprintf(limits_program, sizeof(limits_program), "%.*s" LIMITS_NAME,
             slash ? (int)(slash + 1 - program) : 0, program);
    open_path(&directory->limits_program_fd, limits_program, O_PATH);

    directory->program_directory = realpath(program, NULL);
    if (!directory->program_directory)
        return -errno;
    dirname(directory->program_directory);

    int r = open_path(&directory->program_fd, program, O_PATH);
    if (r >= 0)
        r = open_path(&directory->records_fd, records_path, O_RDONLY | O_DIRECTORY);
    if (r >= 0)
        r = open_path(&directory->output_fd, output_path, O_RDONLY | O_DIRECTORY);
    if (r >= 0)
        r = read_boot_id(directory->boot_id);
    if (r >= 0)
        *ret = TAKE_PTR(directory);
    return r;
}

int runner_directory_new(const char *records_path, const char *output_path, RunnerDirectory **ret) {
    /* The build tree, and an installation that was staged or moved. */
    static const char *const relative_paths[] = {"runner", "../" LIBEXEC_SUBDIR};

    _cleanup_free_ char *self = realpath("/proc/self/exe", NULL);
    const char *self_directory = self ? dirname(self) : NULL;
    for (size_t i = 0; self_directory && i < ELEMENTSOF(relative_paths); i++) {
        char path[PATH_MAX];
        snprintf(path, sizeof(path), "%s/%s/" RUNNER_NAME, self_directory, relative_paths[i]);
        if (access(path, X_OK) == 0)
            return runner_directory_new_with_program(path, records_path, output_path, ret);
    }
    return runner_directory_new_with_program(LIBEXEC_DIR "/" RUNNER_NAME, records_path, output_path, ret);
}

RunnerDirectory *runner_directory_free(RunnerDirectory *directory) {
    if (!directory)
        return NULL;
    closep(&directory->program_fd);
    closep(&directory->limits_program_fd);
    closep(&directory->records_fd);
    closep(&directory->output_fd);
    free(directory->program_directory);
    free(directory);
    return NULL;
}

const char *runner_directory_get_boot_id(const RunnerDirectory *directory) {
    return directory->boot_id;
}

const char *runner_directory_get_program_directory(const RunnerDirectory *directory) {
    return directory->program_directory;
}

int runner_directory_write_output(RunnerDirectory *directory, uint64_t task_id, const Buffer *data,
                                  uint64_t limit, RunnerOutput *ret) {
    RunnerOutput stored;
    Output output = output_init(directory->output_fd, task_id, STREAM_OUTPUT, limit, &stored);
    output_truncate_old_file(&output);
    output_append(&output, data->data, data->size);
    int r = output_finish(&output);
    if (r >= 0)
        *ret = stored;
    return r;
}
