/* NULL-terminated string arrays that own their strings. NULL is the empty array. */
#pragma once

#include <stdbool.h>

#include "buffer.h"
#include "cleanup.h"

#define STRV_FOREACH(item, strv) for (char *const *(item) = (strv); (item) && *(item); (item)++)

size_t strv_length(char *const *strv);
bool strv_equal(char *const *a, char *const *b);

/* These return 0 or -ENOMEM. */
int strv_append(char ***strv, const char *string);
int strv_copy(char *const *strv, char ***ret);
int strv_append_to_nulstr(char *const *strv, Buffer *nulstr);

char **strv_free(char **strv);
DEFINE_CLEANUP(char **, strv_free)
#define _cleanup_strv_free_ _cleanup_(strv_freep)
