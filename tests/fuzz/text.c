/* UTF-8, and escaping for terminals. */
#include <systemd/sd-bus.h>

#include "fuzz.h"
#include "message.h"

static char *escape_text(const char *text, size_t size, size_t capacity) {
    char *out = malloc(capacity);
    require(out);
    require_printable(text_escape(out, capacity, text, size));
    return out;
}

static bool sd_bus_accepts(const char *text) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = message_new();
    return sd_bus_message_append_basic(message, 's', text) >= 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    _cleanup_free_ char *complete = escape_text((const char *)data, size, 4 * size + 1);
    _cleanup_free_ char *truncated = escape_text((const char *)data, size, size / 2 + 1);
    _cleanup_free_ char *escaped_twice = escape_text(complete, strlen(complete), strlen(complete) + 1);
    require(strlen(complete) >= size && strncmp(complete, truncated, strlen(truncated)) == 0 &&
            strcmp(complete, escaped_twice) == 0);
    require(sd_bus_accepts(complete));

    _cleanup_free_ char *text = copy_input_as_string(data, size);
    require(text_is_bus_string(text, strlen(text)) == sd_bus_accepts(text));
    return 0;
}
