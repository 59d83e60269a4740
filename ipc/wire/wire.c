#include "wire.h"

#include <errno.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/strv.h"

const char *setting_get_signature(SettingId id) {
    static const char *const signatures[] = {
        [SETTING_TYPE_BOOLEAN] = "b",  [SETTING_TYPE_COUNT] = "u", [SETTING_TYPE_INTEGER] = "i",
        [SETTING_TYPE_TIMESPAN] = "t", [SETTING_TYPE_SIZE] = "t",  [SETTING_TYPE_CHOICE] = "s",
        [SETTING_TYPE_TEXT] = "s",     [SETTING_TYPE_STRV] = "as",
    };
    return signatures[setting_table[id].type];
}

int wire_convert_result(int r, Error *error) {
    if (r >= 0 || error->kind != ERROR_NONE)
        return r;
    if (r == -ENOMEM)
        return error_no_memory(error);
    return error_set(error, ERROR_INVALID_ARGS, "The message cannot be read: %s.", strerror(-r));
}

int wire_expect_type(const char *name, const char *signature, const char *expected, Error *error) {
    if (strcmp(signature, expected) != 0)
        return error_set(error, ERROR_INVALID_ARGS, "%s has the type '%s', not '%s'.", name, expected,
                         signature);
    return 0;
}

int wire_open_entry(sd_bus_message *message, const char *name, const char *signature) {
    int r = sd_bus_message_open_container(message, 'e', "sv");
    if (r >= 0)
        r = sd_bus_message_append_basic(message, 's', name);
    return r < 0 ? r : sd_bus_message_open_container(message, 'v', signature);
}

int wire_close_entry(sd_bus_message *message) {
    int r = sd_bus_message_close_container(message);
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int read_dictionary_entry(sd_bus_message *message, WireEntryReader *read_entry, void *userdata,
                                 Error *error) {
    const char *name = NULL, *signature = NULL;
    int r = sd_bus_message_read_basic(message, 's', &name);
    if (r >= 0)
        r = sd_bus_message_peek_type(message, NULL, &signature);
    if (r >= 0)
        r = sd_bus_message_enter_container(message, 'v', signature);
    if (r >= 0)
        r = read_entry(message, name, signature, userdata, error);
    if (r >= 0)
        r = sd_bus_message_exit_container(message);
    return r < 0 ? r : sd_bus_message_exit_container(message);
}

int wire_read_dictionary(sd_bus_message *message, WireEntryReader *read_entry, void *userdata, Error *error) {
    int r = sd_bus_message_enter_container(message, 'a', "{sv}");
    while (r >= 0 && (r = sd_bus_message_enter_container(message, 'e', "sv")) > 0)
        r = read_dictionary_entry(message, read_entry, userdata, error);
    return wire_convert_result(r < 0 ? r : sd_bus_message_exit_container(message), error);
}

/* Skips a basic value or an array of numbers, or else enters or exits a container and updates *depth. */
static int skip_token(sd_bus_message *message, unsigned *depth) {
    char type = 0;
    const char *contents = NULL;
    int r = sd_bus_message_peek_type(message, &type, &contents);
    if (r < 0)
        return r;
    if (r == 0)
        return (*depth)-- > 0 ? sd_bus_message_exit_container(message) : -ENXIO;
    if (!contents)
        return sd_bus_message_read_basic(message, type, NULL);
    if (type == 'a' && strchr("ybnqiuxtd", contents[0]))
        return sd_bus_message_read_array(message, contents[0], &(const void *){NULL}, &(size_t){0});
    ++*depth;
    return sd_bus_message_enter_container(message, type, contents);
}

int wire_skip(sd_bus_message *message) {
    unsigned depth = 0;
    int r = skip_token(message, &depth);
    while (r >= 0 && depth > 0)
        r = skip_token(message, &depth);
    return r;
}

int wire_append_setting(sd_bus_message *message, SettingId id, const SettingValue *value) {
    switch (setting_table[id].type) {
    case SETTING_TYPE_BOOLEAN:
    case SETTING_TYPE_COUNT:
    case SETTING_TYPE_INTEGER:
        return sd_bus_message_append(message, setting_get_signature(id), (uint32_t)value->number);
    case SETTING_TYPE_TIMESPAN:
    case SETTING_TYPE_SIZE:
        return sd_bus_message_append(message, "t", value->number);
    case SETTING_TYPE_CHOICE:
        return sd_bus_message_append(message, "s", setting_table[id].choices[value->number]);
    case SETTING_TYPE_TEXT:
        return sd_bus_message_append(message, "s", value->text ?: "");
    default:
        return sd_bus_message_append_strv(message, value->strv);
    }
}

/* sd_bus_message_read_strv() takes quadratic time: minutes, for a list that is within our limit. */
static int read_strv(sd_bus_message *message, char ***ret) {
    _cleanup_(buffer_clear) Buffer borrowed = {};
    int r = sd_bus_message_enter_container(message, 'a', "s");
    for (const char *string = ""; r >= 0 && string;) {
        string = NULL;
        r = sd_bus_message_read_basic(message, 's', &string);
        if (r >= 0)
            r = buffer_append(&borrowed, &string, sizeof(const char *));
    }
    if (r >= 0)
        r = sd_bus_message_exit_container(message);
    return r < 0 ? r : strv_copy((char *const *)borrowed.data, ret);
}

static int read_value(sd_bus_message *message, SettingId id, SettingValue *value, Error *error) {
    SettingType type = setting_table[id].type;
    if (type == SETTING_TYPE_STRV)
        return read_strv(message, &value->strv);

    union {
        int32_t i;
        uint32_t u;
        uint64_t t;
        const char *s;
    } read;
    int r = sd_bus_message_read_basic(message, setting_get_signature(id)[0], &read);
    if (r <= 0)
        return r < 0 ? r : -EBADMSG;

    switch (type) {
    case SETTING_TYPE_CHOICE:
        value->integer = setting_choice_from_name(id, read.s, error);
        return (int)value->integer;
    case SETTING_TYPE_TEXT:
        value->text = strdup(read.s);
        return value->text ? 0 : -ENOMEM;
    case SETTING_TYPE_BOOLEAN:
    case SETTING_TYPE_INTEGER:
        value->integer = read.i;
        return 0;
    default:
        value->number = type == SETTING_TYPE_COUNT ? read.u : read.t;
        return 0;
    }
}

int wire_read_setting(sd_bus_message *message, SettingId id, Settings *settings, Error *error) {
    SettingValue value = {};
    int r = wire_convert_result(read_value(message, id, &value, error), error);
    return r < 0 ? r : settings_put(settings, id, &value, error);
}

int wire_append_settings(sd_bus_message *message, const Settings *settings) {
    int r = sd_bus_message_open_container(message, 'a', "{sv}");
    for (SettingId id = 0; r >= 0 && id < SETTING_COUNT; id++) {
        if (!settings_contain(settings, id))
            continue;
        r = wire_open_entry(message, setting_table[id].name, setting_get_signature(id));
        if (r >= 0)
            r = wire_append_setting(message, id, &settings->values[id]);
        if (r >= 0)
            r = wire_close_entry(message);
    }
    return r < 0 ? r : sd_bus_message_close_container(message);
}

static int read_setting_entry(sd_bus_message *message, const char *name, const char *signature,
                              void *settings, Error *error) {
    int id = setting_from_name(name, error);
    if (id < 0)
        return id;
    int r = wire_expect_type(name, signature, setting_get_signature(id), error);
    return r < 0 ? r : wire_read_setting(message, id, settings, error);
}

int wire_read_settings(sd_bus_message *message, Settings *settings, Error *error) {
    return wire_read_dictionary(message, read_setting_entry, settings, error);
}
