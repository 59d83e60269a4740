/* The arguments of executord-exec: "\d" stands for a dollar sign and "\b" for a backslash. A queued command
 * may be run by the next release's program, so this format must not change. */
#pragma once

#include "basic/buffer.h"

#define EXEC_PROGRAM_NAME "executord-exec"

/* Appends the NUL-terminated strings of `command`, escaped. Returns 0 or -ENOMEM. */
static inline int exec_escape_append(Buffer *argv, const Buffer *command) {
    int r = 0;
    for (const char *cursor = command->data; r >= 0 && cursor < command->data + command->size; cursor++)
        r = *cursor == '$' || *cursor == '\\' ? buffer_append(argv, *cursor == '$' ? "\\d" : "\\b", 2)
                                              : buffer_append(argv, cursor, 1);
    return r;
}

static inline void exec_unescape_in_place(char *argument) {
    char *out = argument;
    for (const char *cursor = argument; *cursor; cursor++) {
        bool is_escape = cursor[0] == '\\' && cursor[1];
        cursor += is_escape;
        *out++ = (char)(!is_escape ? *cursor : *cursor == 'd' ? '$' : '\\');
    }
    *out = '\0';
}
