#include "local-input.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "basic/cleanup.h"
#include "basic/input-fd.h"
#include "contract/settings.h"

LocalInput local_input_create(const LocalCommand *command) {
    return (LocalInput){.command = command,
                        .fd = -1,
                        .owned_fd = -1,
                        .relay = INPUT_RELAY_INIT,
                        .spool_fd = -1,
                        .null_fd = -1};
}

void local_input_clear(LocalInput *input) {
    input_relay_close(&input->relay);
    closep(&input->spool_fd);
    closep(&input->null_fd);
}

/* A write beyond RLIMIT_FSIZE would raise SIGXFSZ in the calling program. */
static uint64_t get_spool_limit(const LocalCommand *command) {
    uint64_t output_limit = command->options.output_limit ?: setting_table[SETTING_OUTPUT_LIMIT].initial;
    struct rlimit file_size = {.rlim_cur = RLIM_INFINITY};
    getrlimit(RLIMIT_FSIZE, &file_size);
    return MIN(output_limit, file_size.rlim_cur);
}

static int open_relay(LocalInput *input, int source_fd) {
    if (input->spool_fd < 0) {
        input->spool_fd = memfd_create("input-spool", MFD_CLOEXEC);
        if (input->spool_fd < 0)
            return -errno;
        input->null_fd = open("/dev/null", O_WRONLY | O_CLOEXEC);
        if (input->null_fd < 0)
            return -errno;
    }
    InputRelayConfig config = {
        .source_fd = source_fd,
        .spool_fd = input->spool_fd,
        .null_fd = input->null_fd,
        .spool_limit = get_spool_limit(input->command),
    };
    return input_relay_open(&input->relay, &config);
}

/* Returns a borrowed descriptor. */
static int open_source(LocalInput *input, int source_fd) {
    struct stat status;
    if (fstat(source_fd, &status) < 0)
        return -errno;
    if (input->command->options.retries > 0 && (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode)))
        return open_relay(input, source_fd);

    /* A terminal cannot seek, so each attempt reads new input from it. */
    if (input->is_started)
        lseek(source_fd, input->start_offset, SEEK_SET);
    input->start_offset = lseek(source_fd, 0, SEEK_CUR);
    input->is_started = true;
    return source_fd;
}

static int open_without_source(const LocalCommand *command) {
    if (command->input.size > 0)
        return input_fd_open_data("input", 0, &command->input);
    if (command->input_mode == INPUT_MODE_FORBIDDEN)
        return input_fd_open_unreadable();
    int fd = open("/dev/null", (command->input_mode == INPUT_MODE_EMPTY ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int local_input_open(LocalInput *input) {
    int source_fd = input->command->descriptors[STDIN_FILENO].fd;
    if (source_fd >= 0)
        input->fd = open_source(input, source_fd);
    else
        input->fd = input->owned_fd = open_without_source(input->command);
    return MIN(input->fd, 0);
}

bool local_input_close(LocalInput *input) {
    bool was_read = input->command->input_mode == INPUT_MODE_FORBIDDEN && input->owned_fd >= 0 &&
                    input_fd_was_read(input->owned_fd);
    input_relay_close(&input->relay);
    closep(&input->owned_fd);
    input->fd = -1;
    return was_read;
}

bool local_input_is_lost(const LocalInput *input) {
    return input->relay.is_lost || input->relay.error < 0;
}
