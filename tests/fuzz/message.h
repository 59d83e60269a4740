/* D-Bus messages that are written and read back without being sent. */
#pragma once

#include <sys/socket.h>
#include <systemd/sd-bus.h>

#include "fuzz.h"

/* sd-bus makes messages only for a started connection. This one has no peer that replies. */
static inline sd_bus_message *message_new(void) {
    static sd_bus *bus;
    int pair[2];
    if (!bus)
        require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair) == 0 && sd_bus_new(&bus) >= 0 &&
                sd_bus_set_fd(bus, pair[0], pair[0]) >= 0 && sd_bus_start(bus) >= 0);
    sd_bus_message *message;
    require(sd_bus_message_new_method_call(bus, &message, NULL, "/", NULL, "Example") >= 0);
    return message;
}

static inline sd_bus_message *message_seal_and_rewind(sd_bus_message *message) {
    sd_bus_message_seal(message, 1, 0);
    require(sd_bus_message_rewind(message, true) >= 0);
    return message;
}
