/* A command as a file for the user's editor: comment lines, then the arguments, quoted as in a POSIX shell.
 * The functions return a status. */
#pragma once

#include <stdint.h>

/* Creates a private temporary file. The caller frees *ret_path. */
int command_file_create(uint64_t id, char *const *argv, char **ret_path);

/* Runs $VISUAL, $EDITOR or vi. */
int command_file_run_editor(const char *path);

/* The caller frees *ret_argv with strv_free(). */
int command_file_read(const char *path, char ***ret_argv);
