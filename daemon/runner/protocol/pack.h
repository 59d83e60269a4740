/* Little-endian fields, one after another, with no padding. */
#pragma once

#include <endian.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* These write at `cursor`, where the caller has reserved the space, and return the next field's address. */
static inline char *pack_bytes(char *cursor, const void *data, size_t size) {
    return size > 0 ? mempcpy(cursor, data, size) : cursor;
}

static inline char *pack_u32(char *cursor, uint32_t value) {
    value = htole32(value);
    return pack_bytes(cursor, &value, sizeof(value));
}

static inline char *pack_u64(char *cursor, uint64_t value) {
    value = htole64(value);
    return pack_bytes(cursor, &value, sizeof(value));
}

/* Reading past the end yields NULL or 0 and sets `overrun`, so one check at the end is enough. */
typedef struct Unpacker {
    const char *cursor;
    size_t remaining_size;
    bool overrun;
} Unpacker;

static inline const char *unpack_bytes(Unpacker *unpacker, uint64_t size) {
    if (size > unpacker->remaining_size) {
        unpacker->overrun = true;
        return NULL;
    }
    unpacker->cursor += size;
    unpacker->remaining_size -= size;
    return unpacker->cursor - size;
}

static inline void unpack_copy(Unpacker *unpacker, void *out, size_t size) {
    const char *bytes = unpack_bytes(unpacker, size);
    if (bytes)
        memcpy(out, bytes, size);
}

static inline uint32_t unpack_u32(Unpacker *unpacker) {
    uint32_t value = 0;
    unpack_copy(unpacker, &value, sizeof(value));
    return le32toh(value);
}

static inline uint64_t unpack_u64(Unpacker *unpacker) {
    uint64_t value = 0;
    unpack_copy(unpacker, &value, sizeof(value));
    return le64toh(value);
}

static inline bool unpack_is_complete(const Unpacker *unpacker) {
    return !unpacker->overrun && unpacker->remaining_size == 0;
}

/* The size that a job message or a record entry starts with, or SIZE_MAX if `size` is below 4. */
static inline size_t unpack_size_prefix(const char *data, size_t size) {
    return size < sizeof(uint32_t) ? SIZE_MAX
                                   : unpack_u32(&(Unpacker){.cursor = data, .remaining_size = size});
}
