/* The file descriptors that executorctl inherited, and how they are passed to a task. */
#pragma once

#include "basic/buffer.h"
#include "contract/task-state.h"

/* Opens /dev/null on each closed standard descriptor, so that the connection cannot get its number. Reading
 * stdin, or writing stdout or stderr, still fails with EBADF. */
void descriptors_fill_closed_streams(void);

/* Appends the numbers (int) of the descriptors above 2 that a child would inherit. Returns a status. */
int descriptors_list_inherited(Buffer *fds);

/* Rejects `arguments` such as /dev/fd/63, which a stored task cannot open. Returns a status. */
int descriptors_reject_paths(char *const *arguments);

/* Returns the InputMode for a task that does not get this process's standard input. */
InputMode descriptors_get_input_mode(void);
