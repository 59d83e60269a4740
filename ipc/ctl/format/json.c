#include "json.h"

#include <stdio.h>
#include <string.h>

#include "allocation.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "basic/text.h"

json_object *json_new_object(void) {
    return check_alloc(json_object_new_object());
}

json_object *json_new_array(void) {
    return check_alloc(json_object_new_array());
}

json_object *json_from_uint64(uint64_t number) {
    return check_alloc(json_object_new_uint64(number));
}

json_object *json_from_int64(int64_t number) {
    return check_alloc(json_object_new_int64(number));
}

json_object *json_from_bool(bool value) {
    return check_alloc(json_object_new_boolean(value));
}

json_object *json_set(json_object *object, const char *key, json_object *value) {
    check_oom(json_object_object_add_ex(object, key, value, JSON_C_OBJECT_ADD_CONSTANT_KEY));
    return object;
}

void json_append(json_object *array, json_object *value) {
    check_oom(json_object_array_add(array, value));
}

json_object *json_from_bytes(const void *data, size_t size) {
    if (text_is_bus_string(data, size))
        return check_alloc(json_object_new_string_len(size > 0 ? data : "", (int)size));

    /* The 256 number objects are shared, so that a large value costs one pointer per byte. */
    static json_object *numbers[UINT8_MAX + 1];
    json_object *array = json_new_array();
    for (const uint8_t *byte = data; size > 0; byte++, size--) {
        numbers[*byte] = numbers[*byte] ?: json_from_int64(*byte);
        json_append(array, json_object_get(numbers[*byte]));
    }
    return array;
}

json_object *json_from_string(const char *text) {
    return json_from_bytes(text, strlen(text));
}

json_object *json_from_strv(char *const *strv) {
    json_object *array = json_new_array();
    STRV_FOREACH(string, strv)
        json_append(array, json_from_string(*string));
    return array;
}

/* Also escapes DEL, C1 controls and bidirectional marks, which json-c does not. */
static void print_value(json_object *value) {
    size_t size, printed_size = 0;
    const char *text = check_alloc((void *)json_object_to_json_string_length(
        value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE, &size));
    for (size_t i = 0, length; i < size; i += length) {
        length = text[i] >= ' ' && text[i] <= '~' ? 1 : text_get_printable_length(text + i, size - i);
        if (length > 0)
            continue;
        uint32_t character = 0xfffd;
        length = utf8_decode(text + i, size - i, &character) ?: 1;
        printf("%.*s\\u%04x", (int)(i - printed_size), text + printed_size, character);
        printed_size = i + length;
    }
    fwrite(text + printed_size, 1, size - printed_size, stdout);
    json_object_put(value);
}

void json_print(json_object *value) {
    print_value(value);
    putchar('\n');
}

void json_stream_add(JsonStream *stream, json_object *value) {
    fputs(TAKE(stream->started, true) ? ",\n" : "[", stdout);
    print_value(value);
}

void json_stream_end(JsonStream *stream) {
    puts(stream->started ? "]" : "[]");
}
