/* What the fuzz targets share. Each defines LLVMFuzzerTestOneInput(), for libFuzzer or for replay.c. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/text.h"
#include "contract/settings.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* assert(), whatever NDEBUG says. */
#define require(condition)                                                                                   \
    ((condition) ? (void)0 : (fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition), abort()))

/* The input up to its first NUL. The caller frees it. */
static inline char *copy_input_as_string(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    require(text);
    return text;
}

static inline void require_printable(const char *text) {
    for (size_t remaining_size = strlen(text), length; remaining_size > 0;
         text += length, remaining_size -= length) {
        length = text_get_printable_length(text, remaining_size);
        require(length > 0);
    }
}

/* If `r` is negative, `error` must have a message that is valid on the bus and in a terminal. */
static inline void require_error_message(int r, const Error *error) {
    if (r >= 0)
        return;
    require(error->kind != ERROR_NONE && error->message[0]);
    require_printable(error->message);
}
