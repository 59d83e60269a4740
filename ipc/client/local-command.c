#include "local-command.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "basic/strv.h"
#include "basic/text.h"

static int copy_descriptors(LocalCommand *command, const ExecutorTaskOptions *options) {
    for (size_t i = 0; i < 3 + options->n_inherited_fds; i++) {
        int number = i < 3 ? (int)i : options->inherited_fds[i - 3];
        int fd = i >= 3 ? number : options->fds ? options->fds[i] : -1;
        int copy = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 3);
        if (fd >= 0 && copy < 0)
            return -errno;
        command->descriptors[command->descriptor_count++] = (ExtraDescriptor){number, copy};
    }
    return 0;
}

static int copy_arguments(LocalCommand *command, char *const *argv, const ExecutorTaskOptions *options) {
    if (!command->executor_path || strv_append_to_nulstr(argv, &command->argv) < 0 ||
        strv_append_to_nulstr(options->environment, &command->environment) < 0 ||
        strv_append_to_nulstr(options->inherited_environment, &command->inherited_environment) < 0 ||
        buffer_append(&command->input, options->input.data, options->input.size) < 0)
        return -ENOMEM;
    if (options->working_directory) {
        command->directory = strdup(options->working_directory);
        if (!command->directory)
            return -ENOMEM;
    }
    return copy_descriptors(command, options);
}

int local_command_new(const char *executor_path, char *const *argv, const ExecutorTaskOptions *options,
                      LocalCommand **ret) {
    LocalCommand *command =
        malloc(sizeof(*command) + (3 + options->n_inherited_fds) * sizeof(ExtraDescriptor));
    if (!command)
        return -ENOMEM;

    /* The daemon refuses an unknown name before it applies the rejection policy. */
    int mode =
        options->input.data ? -1 : text_lookup(input_mode_names, INPUT_MODE_COUNT, options->input_mode ?: "");
    *command = (LocalCommand){
        .executor_path = strdup(executor_path),
        .exit_type = text_lookup(exit_type_names, EXIT_TYPE_COUNT, options->exit_type ?: ""),
        .input_mode = mode < 0 ? INPUT_MODE_EMPTY : (InputMode)mode,
        .options = *options,
    };

    int r = copy_arguments(command, argv, options);
    if (r < 0)
        local_command_free(command);
    else
        *ret = command;
    return r;
}

LocalCommand *local_command_free(LocalCommand *command) {
    if (!command)
        return NULL;
    buffer_clear(&command->argv);
    buffer_clear(&command->environment);
    buffer_clear(&command->input);
    buffer_clear(&command->inherited_environment);
    free(command->executor_path);
    free(command->directory);
    for (size_t i = 0; i < command->descriptor_count; i++)
        closep(&command->descriptors[i].fd);
    free(command);
    return NULL;
}

void local_command_notify_admitted(const LocalCommand *command, uint64_t id) {
    if (command->options.on_admitted)
        command->options.on_admitted(id, command->options.userdata);
}

bool local_command_can_run(const LocalCommand *command) {
    return command->options.halt_group == 0;
}
