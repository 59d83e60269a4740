/* Environments and inputs: equal ones are stored once, and erased when their reference count reaches 0. */
#pragma once

#include "db.h"

/* Adds `reference_count` references to the blob with these contents. */
int blob_retain(Db *db, const Buffer *data, uint64_t reference_count, int64_t *ret_id);

/* Appends the contents to `data`. Returns 1, or 0 if the blob is missing. */
int blob_read(Db *db, int64_t id, Buffer *data);

/* Id 0 is no blob. */
int blob_release(Db *db, int64_t id);

/* Replaces *blob_id by a reference to that environment with `additions` applied. A corrupt blob is kept, so
 * that the task fails when it is to start. */
int blob_extend_environment(Db *db, int64_t *blob_id, const Buffer *additions);

/* Whether `data` is a sequence of NUL-terminated strings, and so not truncated within one. */
static inline bool blob_is_string_list(const Buffer *data) {
    return data->size == 0 || data->data[data->size - 1] == '\0';
}
