/* Scope-bound resources. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <unistd.h>

#include "macro.h"

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _cleanup_free_ _cleanup_(freep)
#define _cleanup_close_ _cleanup_(closep)

/* Defines destructorp(), for _cleanup_(). */
#define DEFINE_CLEANUP(type, destructor)                                                                     \
    static inline __attribute__((unused)) void destructor##p(__typeof__(type) *pointer) {                    \
        if (*pointer)                                                                                        \
            destructor(*pointer);                                                                            \
    }

/* Moves ownership out of a variable. */
#define TAKE(variable, empty)                                                                                \
    ({                                                                                                       \
        __typeof__(variable) taken_ = (variable);                                                            \
        (variable) = (empty);                                                                                \
        taken_;                                                                                              \
    })
#define TAKE_PTR(variable) TAKE(variable, NULL)
#define TAKE_FD(variable) TAKE(variable, -1)

static inline void freep(void *pointer) {
    free(*(void **)pointer);
}

static inline void closep(int *fd) {
    if (*fd >= 0)
        close(*fd);
    *fd = -1;
}
