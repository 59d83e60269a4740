#include "buffer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "cleanup.h"

int buffer_reserve(Buffer *buffer, size_t extra) {
    size_t needed;
    if (__builtin_add_overflow(buffer->size + 1, extra, &needed))
        return -ENOMEM;
    if (buffer->data && needed <= buffer->allocated)
        return 0;

    size_t allocated = needed > 2 * buffer->allocated ? needed : 2 * buffer->allocated;
    char *data = realloc(buffer->data, allocated);
    if (!data)
        return -ENOMEM;
    data[buffer->size] = '\0';
    buffer->data = data;
    buffer->allocated = allocated;
    return 0;
}

int buffer_append(Buffer *buffer, const void *data, size_t size) {
    int r = buffer_reserve(buffer, size);
    if (r < 0)
        return r;
    if (size > 0)
        memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
    buffer->data[buffer->size] = '\0';
    return 0;
}

int nulstr_append(Buffer *buffer, const void *string, size_t length) {
    int r = buffer_reserve(buffer, length + 1);
    if (r >= 0)
        r = buffer_append(buffer, string, length);
    return r < 0 ? r : buffer_append(buffer, "", 1);
}

int buffer_printf(Buffer *buffer, const char *format, ...) {
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return -ENOMEM;
    int r = buffer_append(buffer, text, (size_t)length);
    free(text);
    return r;
}

const char *nulstr_next(const Buffer *buffer, const char *string) {
    size_t offset = string ? (size_t)(string - buffer->data) + strlen(string) + 1 : 0;
    return offset < buffer->size ? buffer->data + offset : NULL;
}

int nulstr_build_index(const Buffer *nulstr, StringComparator *compare, Buffer *index) {
    for (const char *string = NULL; (string = nulstr_next(nulstr, string));)
        if (buffer_append(index, &string, sizeof(string)) < 0)
            return -ENOMEM;
    if (index->size > 0)
        qsort(index->data, index->size / sizeof(char *), sizeof(char *), compare);
    return 0;
}

bool nulstr_index_contains(const Buffer *index, StringComparator *compare, const char *string) {
    return index->size > 0 &&
           bsearch(&string, index->data, index->size / sizeof(char *), sizeof(char *), compare);
}

void buffer_clear(Buffer *buffer) {
    free(buffer->data);
    *buffer = (Buffer){};
}
