/* A list of items, as it is sent in PackedItems and stored: for each item its size, in 4 little-endian bytes,
 * and then its fields as a nulstr. */
#pragma once

#include <endian.h>
#include <stdint.h>
#include <string.h>

#include "basic/buffer.h"

#define ITEM_HEADER_BYTES sizeof(uint32_t)

/* Returns 0, or -ENOMEM with `items` unchanged. */
static inline int packed_items_append(Buffer *items, const Buffer *item) {
    uint32_t header = htole32((uint32_t)item->size);
    return buffer_reserve(items, sizeof(header) + item->size)
               ?: buffer_append(items, &header, sizeof(header))
               ?: buffer_append(items, item->data, item->size);
}

/* Borrows the item at *offset, and advances *offset. Returns false at the end, and at a malformed item. */
static inline bool packed_items_next(const Buffer *items, size_t *offset, Buffer *ret) {
    uint32_t size;
    if (items->size - *offset < sizeof(size))
        return false;
    memcpy(&size, items->data + *offset, sizeof(size));
    size = le32toh(size);

    size_t start = *offset + sizeof(size);
    if (size == 0 || size > items->size - start || items->data[start + size - 1] != '\0')
        return false;
    *ret = (Buffer){.data = items->data + start, .size = size};
    *offset = start + size;
    return true;
}
