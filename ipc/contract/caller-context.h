/* What a task cannot inherit from its submitter: namespaces, root directory and groups. A command that ran
 * without them would see other files, or another network, so the daemon compares them and refuses.
 *
 * On the bus a context is a nulstr of KEY=VALUE. All functions are thread-safe. */
#pragma once

#include <sys/types.h>

#include "basic/buffer.h"
#include "errors.h"

/* Appends the calling process's context to the nulstr `entries`. Returns 0 or -ENOMEM. */
int caller_context_capture(Buffer *entries);

/* Returns 0 if a child of this process that runs as `uid` would have the context in `entries`; else -ENOMEM,
 * or -EINVAL with `error` naming the difference. `groups` holds that user's gid_t, the primary one first, and
 * is not needed for this process's own user. Unknown keys are ignored. */
int caller_context_check(const Buffer *entries, uid_t uid, const Buffer *groups, Error *error);
