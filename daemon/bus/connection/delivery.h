/* Sends errors in place of replies that do not reach a client of the broker. */
#pragma once

#include <stdint.h>
#include <systemd/sd-bus.h>

/* Sends an error reply to the call that `destination` made with `call_cookie`, without the call's message. */
int delivery_send_error(sd_bus *bus, const char *destination, uint64_t call_cookie, const char *name,
                        const char *message);

/* Call it after sending a `reply` with a descriptor. If the connection of `destination` cannot pass
 * descriptors, dbus-daemon drops the reply and notifies only the sender. The caller then gets NotSupported.
 */
int delivery_watch_reply(sd_bus *bus, const char *destination, sd_bus_message *reply);
