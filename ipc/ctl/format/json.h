/* Builds and prints the values of --json. Data that is not UTF-8 becomes an array of bytes, as in journalctl.
 * The caller owns each returned object. */
#pragma once

#include <json-c/json_object.h>
#include <stdbool.h>

json_object *json_new_object(void);
json_object *json_new_array(void);
json_object *json_from_bool(bool value);
json_object *json_from_uint64(uint64_t number);
json_object *json_from_int64(int64_t number);
json_object *json_from_bytes(const void *data, size_t size);
json_object *json_from_string(const char *text);
json_object *json_from_strv(char *const *strv);

/* These take ownership of `value`. json_set() borrows `key` for the lifetime of `object`, and returns
 * `object`. */
json_object *json_set(json_object *object, const char *key, json_object *value);
void json_append(json_object *array, json_object *value);

/* Prints the value on one line of standard output, and frees it. */
void json_print(json_object *value);

/* Prints an array of any length incrementally. Zero-initialize it. */
typedef struct JsonStream {
    bool started;
} JsonStream;

void json_stream_add(JsonStream *stream, json_object *value);
void json_stream_end(JsonStream *stream);
