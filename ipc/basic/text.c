#include "text.h"

#include <stdio.h>
#include <string.h>

size_t utf8_decode(const char *text, size_t size, uint32_t *ret_character) {
    static const uint32_t minimum_by_length[] = {0, 0x01, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)text;

    size_t length = bytes[0] < 0x80 ? 1 : bytes[0] < 0xc0 ? 0 : bytes[0] < 0xe0 ? 2 : bytes[0] < 0xf0 ? 3 : 4;
    if (length == 0 || length > size || bytes[0] > 0xf4)
        return 0;

    uint32_t c = length == 1 ? bytes[0] : bytes[0] & (0x7fU >> length);
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        c = c << 6 | (bytes[i] & 0x3fU);
    }

    bool surrogate = c >= 0xd800 && c <= 0xdfff;
    bool noncharacter = (c >= 0xfdd0 && c <= 0xfdef) || (c & 0xfffe) == 0xfffe;
    if (c < minimum_by_length[length] || c > 0x10ffff || surrogate || noncharacter)
        return 0;
    *ret_character = c;
    return length;
}

bool text_is_bus_string(const char *text, size_t size) {
    for (size_t i = 0, length; i < size; i += length) {
        uint32_t c;
        length = utf8_decode(text + i, size - i, &c);
        if (length == 0)
            return false;
    }
    return true;
}

size_t text_get_printable_length(const char *text, size_t size) {
    uint32_t c = 0;
    size_t length = utf8_decode(text, size, &c);
    bool control = c < 0x20 || (c >= 0x7f && c < 0xa0);
    bool reorders_line = (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
    return control || reorders_line ? 0 : length;
}

char *text_escape(char *out, size_t out_size, const char *text, size_t size) {
    size_t used = 0;
    for (size_t i = 0; i < size;) {
        char escape[5];
        const char *piece = text + i;
        size_t length = text_get_printable_length(piece, size - i);
        i += length ?: 1;
        if (length == 0) {
            snprintf(escape, sizeof(escape), "\\x%02x", (uint8_t)*piece);
            piece = *piece == '\n' ? "\\n" : *piece == '\t' ? "\\t" : *piece == '\r' ? "\\r" : escape;
            length = strlen(piece);
        }
        if (used + length >= out_size)
            break;
        memcpy(out + used, piece, length);
        used += length;
    }
    out[used] = '\0';
    return out;
}

int text_lookup(const char *const *names, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(names[i], name) == 0)
            return (int)i;
    return -1;
}

const char *text_get_assigned_value(const char *assignment, const char *key) {
    size_t length = strlen(key);
    return strncmp(assignment, key, length) == 0 && assignment[length] == '=' ? assignment + length + 1
                                                                              : NULL;
}
