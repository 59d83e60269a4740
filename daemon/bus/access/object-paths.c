#include "object-paths.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <systemd/sd-bus.h>

#include "basic/text.h"

int executor_path_encode(const Pool *pool, char **ret) {
    return sd_bus_path_encode(EXECUTOR_PATH_PREFIX, pool->name, ret);
}

int executor_path_resolve(Manager *manager, const char *path, Pool **ret, Error *error) {
    _cleanup_free_ char *name = NULL;
    int r =
        strcmp(path, EXECUTOR_PATH_PREFIX) == 0 ? 0 : sd_bus_path_decode(path, EXECUTOR_PATH_PREFIX, &name);
    if (r <= 0)
        return r;
    r = pool_find(&manager->registry, name, ret, error);
    return r < 0 ? r : 1;
}

char *task_path_format(char out[static TASK_PATH_MAX], uint64_t id) {
    snprintf(out, TASK_PATH_MAX, TASK_PATH_PREFIX "/%" PRIu64, id);
    return out;
}

bool task_path_parse(const char *path, uint64_t *ret) {
    char canonical[TASK_PATH_MAX];
    *ret = strtoull(strrchr(path, '/') + 1, NULL, 10);
    return strcmp(path, task_path_format(canonical, *ret)) == 0;
}

int batch_path_parse(const char *path, uid_t *owner, char **ret_label) {
    size_t prefix_length = strlen(BATCH_PATH_PREFIX "/");
    if (strncmp(path, BATCH_PATH_PREFIX "/", prefix_length) != 0)
        return 0;

    const char *suffix = strchrnul(path + prefix_length, '/');
    uid_t uid = *suffix ? (uid_t)strtoul(suffix + 1, NULL, 10) : *owner;
    char canonical[16];
    snprintf(canonical, sizeof(canonical), "/%u", uid);
    if (*suffix && strcmp(suffix, canonical) != 0)
        return 0;

    _cleanup_free_ char *label_path = strndup(path, (size_t)(suffix - path)), *label = NULL;
    int r = label_path ? sd_bus_path_decode(label_path, BATCH_PATH_PREFIX, &label) : -ENOMEM;
    if (r <= 0 || !label[0] || strlen(label) > LABEL_BYTES_MAX || !text_is_bus_string(label, strlen(label)))
        return r == -ENOMEM ? r : 0;
    *owner = uid;
    *ret_label = TAKE_PTR(label);
    return 1;
}
