/* Accepted settings must round-trip through the stored form and through a D-Bus message. */
#pragma once

#include <string.h>

#include "config/effective-settings.h"
#include "config/settings-codec.h"
#include "message.h"
#include "wire/wire.h"

static inline void require_same_settings(const Settings *a, const Settings *b) {
    require(memcmp(&a->present, &b->present, sizeof(SettingSet)) == 0);
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        require(setting_equal(&a->values[id], &b->values[id]));
}

static inline void require_round_trips(const Settings *settings) {
    _cleanup_(buffer_clear) Buffer stored = {};
    _cleanup_(settings_clear) Settings loaded = {}, received = {};
    Error error = {};
    require(settings_encode(settings, &stored) >= 0 && settings_decode(&stored, &loaded, &error) >= 0);
    require_same_settings(settings, &loaded);

    _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = message_new();
    require(wire_append_settings(message, settings) >= 0);
    require(wire_read_settings(message_seal_and_rewind(message), &received, &error) >= 0);
    require_same_settings(settings, &received);
}
