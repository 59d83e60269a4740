#include "environment.h"

#include <stdio.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/strv.h"
#include "format/allocation.h"

bool environment_entry_has_name(const char *entry, const char *name) {
    size_t length = strcspn(name, "=");
    return strncmp(entry, name, length) == 0 && entry[length] == '=';
}

const char *environment_get(char *const *environment, const char *name) {
    STRV_FOREACH(entry, environment)
        if (environment_entry_has_name(*entry, name))
            return strchr(*entry, '=') + 1;
    return NULL;
}

void environment_put(char ***environment, const char *entry) {
    environment_unset(*environment, entry);
    check_oom(strv_append(environment, entry));
}

void environment_set(char ***environment, const char *name, const char *value) {
    _cleanup_free_ char *entry = NULL;
    check_oom(asprintf(&entry, "%s=%s", name, value));
    environment_put(environment, entry);
}

void environment_unset(char **environment, const char *name) {
    char **end = environment;
    STRV_FOREACH(entry, environment)
        if (environment_entry_has_name(*entry, name))
            free(*entry);
        else
            *end++ = *entry;
    if (end)
        *end = NULL;
}
