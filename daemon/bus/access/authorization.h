/* Authorizes every method call before sd-bus dispatches it. A call that has no rule in rules.c is rejected,
 * whoever sends it. */
#pragma once

#include "bus/connection/peer.h"

/* Returns the AccessRule of the property `name`, or -ENOENT. */
typedef int PropertyRuleLookup(const char *name);

/* For ServerHooks.filter_message, with the same results. */
int access_filter_message(Manager *manager, sd_bus_message *message,
                          PropertyRuleLookup *find_task_property_rule, sd_bus_error *ret_error);

/* The sender of the call that is being handled. NULL in the user service. */
const Peer *access_get_caller(void);

/* Whether only root receives `message`: it is the reply to a call from root, not a broadcast. Always true in
 * the user service. */
bool access_is_reply_to_root(const Manager *manager, sd_bus_message *message);

/* AccessDenied unless `peer` may submit to `pool`. For handlers that find the executor themselves. */
int access_check_submitter(const Peer *peer, const Pool *pool, Error *error);
