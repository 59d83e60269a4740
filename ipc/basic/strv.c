#include "strv.h"

#include <errno.h>
#include <string.h>

size_t strv_length(char *const *strv) {
    size_t length = 0;
    while (strv && strv[length])
        length++;
    return length;
}

bool strv_equal(char *const *a, char *const *b) {
    size_t count = strv_length(a);
    bool equal = count == strv_length(b);
    for (size_t i = 0; equal && i < count; i++)
        equal = strcmp(a[i], b[i]) == 0;
    return equal;
}

int strv_append(char ***strv, const char *string) {
    size_t length = strv_length(*strv);
    char **grown = reallocarray(*strv, length + 2, sizeof(char *));
    if (!grown)
        return -ENOMEM;
    *strv = grown;
    grown[length] = strdup(string);
    grown[length + 1] = NULL;
    return grown[length] ? 0 : -ENOMEM;
}

int strv_copy(char *const *strv, char ***ret) {
    size_t length = strv_length(strv);
    char **copy = calloc(length + 1, sizeof(char *));
    if (!copy)
        return -ENOMEM;
    for (size_t i = 0; i < length; i++) {
        copy[i] = strdup(strv[i]);
        if (!copy[i]) {
            strv_free(copy);
            return -ENOMEM;
        }
    }
    *ret = copy;
    return 0;
}

char **strv_free(char **strv) {
    STRV_FOREACH(item, strv)
        free(*item);
    free(strv);
    return NULL;
}

int strv_append_to_nulstr(char *const *strv, Buffer *nulstr) {
    STRV_FOREACH(item, strv)
        if (nulstr_append(nulstr, *item, strlen(*item)) < 0)
            return -ENOMEM;
    return 0;
}
