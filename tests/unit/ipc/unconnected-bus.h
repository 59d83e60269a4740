/* D-Bus messages that are written and read back without being sent. Include it after cmocka.h. */
#pragma once

#include <sys/socket.h>
#include <systemd/sd-bus.h>

/* sd-bus makes messages only for a started connection. Nobody answers this one. */
static inline sd_bus_message *create_message(void) {
    static sd_bus *bus;
    if (!bus) {
        int pair[2];
        assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, pair), 0);
        assert_true(sd_bus_new(&bus) >= 0);
        assert_true(sd_bus_set_fd(bus, pair[0], pair[0]) >= 0);
        assert_true(sd_bus_start(bus) >= 0);
    }
    sd_bus_message *message;
    assert_true(sd_bus_message_new_signal(bus, &message, "/", "org.example", "Example") >= 0);
    return message;
}

static inline sd_bus_message *seal_and_rewind(sd_bus_message *message) {
    assert_true(sd_bus_message_seal(message, 1, 0) >= 0);
    assert_true(sd_bus_message_rewind(message, 1) >= 0);
    return message;
}
