#include "settings-codec.h"

#include <errno.h>
#include <string.h>

#include "basic/cleanup.h"

int settings_encode(const Settings *settings, Buffer *out) {
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (settings_contain(settings, id) &&
            (buffer_printf(out, "%s=", setting_table[id].key) < 0 ||
             setting_format(out, id, &settings->values[id]) < 0 || buffer_append(out, "", 1) < 0))
            return -ENOMEM;
    return 0;
}

int settings_decode(const Buffer *text, Settings *settings, Error *error) {
    int result = 0;
    for (const char *entry = NULL; (entry = nulstr_next(text, entry));) {
        size_t length = strcspn(entry, "=");
        _cleanup_free_ char *key = strndup(entry, length);
        int r = key ? settings_parse(settings, key, entry + length + !!entry[length], error)
                    : error_no_memory(error);
        if (r < 0)
            result = r;
    }
    return result;
}
