#include "arguments.h"

#include <string.h>

#include "contract/names.h"

int check_label_length(const char *name, const char *label, Error *error) {
    if (strlen(label) > LABEL_BYTES_MAX)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "%s is longer than the limit of %u bytes.", name,
                         LABEL_BYTES_MAX);
    return 0;
}

int read_limited_array(sd_bus_message *call, char type, const char *name, size_t limit, Buffer *buffer,
                       Error *error) {
    const void *data;
    size_t size, element_size = type == 't' ? sizeof(uint64_t) : 1;
    int r = sd_bus_message_read_array(call, type, &data, &size);
    if (r < 0)
        return r;
    if (size / element_size > limit)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "%s has %zu %s; the limit is %zu.", name,
                         size / element_size, element_size == 1 ? "bytes" : "ids", limit);
    buffer->size = 0;
    return buffer_append(buffer, data, size);
}
