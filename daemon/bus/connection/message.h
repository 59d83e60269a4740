/* Definitions and helpers for D-Bus messages that all bus layers use. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-bus.h>

#include "basic/cleanup.h"
#include "contract/errors.h"
#include "users/account.h"

#define BROKER_NAME "org.freedesktop.DBus"
#define BROKER_PATH "/org/freedesktop/DBus"

#define MESSAGE_OVERHEAD_BYTES 1024 /* of a queued message, in sd-bus's memory */

#define _cleanup_message_ _cleanup_(sd_bus_message_unrefp)

static inline bool message_cost_is_small(MessageCost cost) {
    return cost.bytes < (16U << 10) && cost.fds == 0;
}

bool message_is_from_broker(sd_bus_message *message);

/* Converts `r` to a method handler's result: 1, or a negative errno with `error` copied to `ret_error`. */
int method_make_result(int r, Error *error, sd_bus_error *ret_error);
