/* The callback of an asynchronous operation. A function that takes a Completion either fails without invoking
 * it, or invokes it exactly once, on the loop thread. */
#pragma once

#include <stddef.h>

#include "contract/errors.h"

typedef struct Completion {
    void (*callback)(void *userdata, const Error *error); /* optional; `error` is NULL on success */
    void *userdata;
} Completion;

/* An `error` that is NULL or of ERROR_NONE means success. */
static inline void completion_invoke(Completion completion, const Error *error) {
    if (completion.callback)
        completion.callback(completion.userdata, error && error->kind != ERROR_NONE ? error : NULL);
}
