/* The contract's values in D-Bus messages. Calls return 0 or more, or a negative errno. */
#pragma once

#include <systemd/sd-bus.h>

#include "contract/settings.h"

const char *setting_get_signature(SettingId id);

/* A bare value of the setting's type. Reading checks it and stores it in `settings`. */
int wire_append_setting(sd_bus_message *message, SettingId id, const SettingValue *value);
int wire_read_setting(sd_bus_message *message, SettingId id, Settings *settings, Error *error);

/* An a{sv} of settings. Unknown names and wrong types are errors. */
int wire_append_settings(sd_bus_message *message, const Settings *settings);
int wire_read_settings(sd_bus_message *message, Settings *settings, Error *error);

/* Reads an a{sv}, calling `read_entry` inside each variant. It must read or skip the value. */
typedef int WireEntryReader(sd_bus_message *message, const char *name, const char *signature, void *userdata,
                            Error *error);
int wire_read_dictionary(sd_bus_message *message, WireEntryReader *read_entry, void *userdata, Error *error);

/* Skips one value. sd_bus_message_skip() goes byte by byte, and takes a second for 16 MiB. */
int wire_skip(sd_bus_message *message);

/* Returns -EINVAL, with `error` naming both types, unless `signature` equals `expected`. */
int wire_expect_type(const char *name, const char *signature, const char *expected, Error *error);

/* Returns the sd-bus result `r`. If it is negative and `error` is not set yet, sets `error` from it. */
int wire_convert_result(int r, Error *error);

/* Open and close one entry of an a{sv}, around its value. */
int wire_open_entry(sd_bus_message *message, const char *name, const char *signature);
int wire_close_entry(sd_bus_message *message);
