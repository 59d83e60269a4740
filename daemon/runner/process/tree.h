/* Finding and signalling the descendants of this process, which is a subreaper.
 *
 * No walk of a changing tree is complete: a process may be forked after its parent was visited, or have a
 * parent that hidepid hides. But such a process becomes our own child when its parent dies, so walking again
 * after every SIGCHLD eventually reaches all. Calls return 0 or more, or a negative errno.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "basic/buffer.h"

/* Sends SIGTERM and SIGCONT to those of our children that have not had them, and to their descendants. So a
 * cleanup process that one of them starts is not signalled while its parent lives. `terminated` lists the
 * signalled processes between calls, and is initially empty. Returns the number of live processes signalled.
 */
int tree_terminate(Buffer *terminated);

/* Sends SIGKILL to all. -EPERM if we have children, and may signal none of them. */
int tree_kill(void);

/* Appends the members of `session` to `members`, an array of ProcessStatus. It lists a zombie only if that is
 * our own child: its children may have been reparented to us during the walk, and a SIGCHLD is due for it. */
int tree_list_session(pid_t session, Buffer *members);

/* Sends `signal` to each member of `session`. Returns the number of live members. */
int tree_signal_session(pid_t session, int signal);
