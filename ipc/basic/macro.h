/* Generic macros for arrays, embedded structs and comparators. */
#pragma once

#include <stddef.h>

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Three-way comparison: -1, 0 or 1 if `a` is less than, equal to or greater than `b`. Evaluates each once. */
#define COMPARE(a, b)                                                                                        \
    ({                                                                                                       \
        __auto_type left_ = (a);                                                                             \
        __auto_type right_ = (b);                                                                            \
        (left_ > right_) - (left_ < right_);                                                                 \
    })
