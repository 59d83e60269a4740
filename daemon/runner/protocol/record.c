#include "record.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>
#include <sys/param.h>

#include "basic/cleanup.h"
#include "pack.h"

#define MAGIC "EXDRUNNR"
#define MAGIC_SIZE (sizeof(MAGIC) - 1)
#define CHECKSUM_SIZE sizeof(uint32_t)

static uint32_t compute_checksum(const char *data, size_t size) {
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)data[i]) * 16777619U;
    return hash;
}

static bool ends_with_checksum(const char *data, size_t size) {
    Unpacker unpacker = {.cursor = data + size - CHECKSUM_SIZE, .remaining_size = CHECKSUM_SIZE};
    return unpack_u32(&unpacker) == compute_checksum(data, size - CHECKSUM_SIZE);
}

void record_header_encode(char out[static RECORD_HEADER_SIZE], const RecordHeader *header) {
    char *cursor = pack_bytes(out, MAGIC, MAGIC_SIZE);
    cursor = pack_u32(cursor, header->version);
    cursor = pack_u32(cursor, (uint32_t)header->pid);
    cursor = pack_u64(cursor, header->runner_id);
    cursor = pack_bytes(cursor, header->boot_id, BOOT_ID_SIZE);
    pack_u32(cursor, compute_checksum(out, (size_t)(cursor - out)));
}

int record_header_decode(const char *data, size_t size, RecordHeader *ret) {
    if (size < RECORD_HEADER_SIZE || memcmp(data, MAGIC, MAGIC_SIZE) != 0)
        return -EBADMSG;

    Unpacker unpacker = {.cursor = data + MAGIC_SIZE, .remaining_size = size - MAGIC_SIZE};
    uint32_t version = unpack_u32(&unpacker);
    if (version > RECORD_VERSION)
        return -EPROTONOSUPPORT;

    RecordHeader header = {.version = version};
    header.pid = (pid_t)unpack_u32(&unpacker);
    header.runner_id = unpack_u64(&unpacker);
    unpack_copy(&unpacker, header.boot_id, BOOT_ID_SIZE);
    if (version == 0 || header.pid <= 0 || !ends_with_checksum(data, RECORD_HEADER_SIZE))
        return -EBADMSG;
    *ret = header;
    return 0;
}

typedef enum FieldType {
    FIELD_U32,
    FIELD_U64,
    FIELD_BOOL,        /* one byte */
    FIELD_TEXT,        /* without its NUL */
    FIELD_OUTPUT_DATA, /* what a RunnerOutput holds inline */
} FieldType;

typedef struct Field {
    FieldType type;
    size_t offset;
    size_t size;
} Field;

#define FIELD(type, member)                                                                                  \
    { type, offsetof(RecordEntry, member), sizeof((RecordEntry){}.member) }

/* The index is the tag. Add to the end only, and never change the meaning of a tag. */
static const Field fields[] = {
    FIELD(FIELD_U64, task_id),
    FIELD(FIELD_U32, attempt),
    FIELD(FIELD_U32, phase),
    FIELD(FIELD_TEXT, remaining_processes),
    FIELD(FIELD_U32, result.cause),
    FIELD(FIELD_U32, result.exit_code),
    FIELD(FIELD_U32, result.signal),
    FIELD(FIELD_TEXT, result.error),
    FIELD(FIELD_U64, result.finish_time),
    FIELD(FIELD_U64, result.run_usec),
    FIELD(FIELD_U64, result.cpu_usec),
    FIELD(FIELD_U64, result.memory_peak),
    FIELD(FIELD_U64, result.output[STREAM_OUTPUT].size),
    FIELD(FIELD_BOOL, result.output[STREAM_OUTPUT].in_file),
    FIELD(FIELD_OUTPUT_DATA, result.output[STREAM_OUTPUT].data),
    FIELD(FIELD_U64, result.output[STREAM_OUTPUT].omitted),
    FIELD(FIELD_U64, result.output[STREAM_ERROR].size),
    FIELD(FIELD_BOOL, result.output[STREAM_ERROR].in_file),
    FIELD(FIELD_OUTPUT_DATA, result.output[STREAM_ERROR].data),
    FIELD(FIELD_U64, result.output[STREAM_ERROR].omitted),
    FIELD(FIELD_U64, result.omitted_output_bytes),
    FIELD(FIELD_U32, result.terminated_process_count),
    FIELD(FIELD_BOOL, result.input_is_lost),
    FIELD(FIELD_U64, runner_id),
    FIELD(FIELD_U64, start_time),
    FIELD(FIELD_U32, slot_number),
};

#define FIELD_HEADER_SIZE (2 * sizeof(uint32_t))

_Static_assert(sizeof(RecordEntry) + (ELEMENTSOF(fields) + 1) * FIELD_HEADER_SIZE <= RECORD_ENTRY_MAX,
               "RECORD_ENTRY_MAX is too small for the fields");

/* Writes nothing for a value that is zero or empty. */
static char *pack_value(char *cursor, FieldType type, const void *member) {
    switch (type) {
    case FIELD_U32:
        return *(const uint32_t *)member ? pack_u32(cursor, *(const uint32_t *)member) : cursor;
    case FIELD_U64:
        return *(const uint64_t *)member ? pack_u64(cursor, *(const uint64_t *)member) : cursor;
    case FIELD_BOOL:
        return pack_bytes(cursor, "\1", *(const bool *)member);
    case FIELD_TEXT:
        return pack_bytes(cursor, member, strlen(member));
    case FIELD_OUTPUT_DATA: {
        const RunnerOutput *output = CONTAINER_OF(member, RunnerOutput, data);
        return pack_bytes(cursor, output->data, output->in_file ? 0 : output->size);
    }
    }
    return cursor;
}

static bool unpack_value(Unpacker *value, const Field *field, void *member) {
    switch (field->type) {
    case FIELD_U32:
        *(uint32_t *)member = unpack_u32(value);
        break;
    case FIELD_U64:
        *(uint64_t *)member = unpack_u64(value);
        break;
    case FIELD_BOOL: {
        uint8_t byte = 0;
        unpack_copy(value, &byte, sizeof(byte));
        *(bool *)member = byte != 0;
        break;
    }
    case FIELD_TEXT:
    case FIELD_OUTPUT_DATA:
        unpack_copy(value, member, MIN(value->remaining_size, field->size - (field->type == FIELD_TEXT)));
        break;
    }
    return unpack_is_complete(value);
}

static bool unpack_fields(Unpacker *unpacker, RecordEntry *entry) {
    while (unpacker->remaining_size > 0) {
        uint32_t tag = unpack_u32(unpacker);
        uint32_t size = unpack_u32(unpacker);
        Unpacker value = {.cursor = unpack_bytes(unpacker, size), .remaining_size = size};
        if (unpacker->overrun)
            return false;
        if (tag < ELEMENTSOF(fields) &&
            !unpack_value(&value, &fields[tag], (char *)entry + fields[tag].offset))
            return false;
    }
    return true;
}

static bool unpack_version_1(Unpacker *unpacker, RecordEntry *entry) {
    entry->task_id = unpack_u64(unpacker);
    entry->attempt = unpack_u32(unpacker);
    entry->phase = (RecordPhase)unpack_u32(unpacker);
    if (entry->phase != PHASE_FINISHED)
        return true;

    RunnerResult *result = &entry->result;
    result->cause = (TaskCause)unpack_u32(unpacker);
    result->exit_code = (int32_t)unpack_u32(unpacker);
    result->signal = (int32_t)unpack_u32(unpacker);
    result->finish_time = unpack_u64(unpacker);
    result->run_usec = unpack_u64(unpacker);
    result->cpu_usec = unpack_u64(unpacker);
    result->memory_peak = unpack_u64(unpacker);
    uint32_t length = unpack_u32(unpacker);
    if (length >= sizeof(result->error))
        return false;
    unpack_copy(unpacker, result->error, length);

    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        RunnerOutput *output = &result->output[stream];
        output->size = unpack_u64(unpacker);
        output->in_file = unpack_u32(unpacker) != 0;
        if (!output->in_file)
            unpack_copy(unpacker, output->data, MIN(output->size, sizeof(output->data)));
    }
    return true;
}

static bool entry_is_valid(const RecordEntry *entry) {
    const RunnerResult *result = &entry->result;
    for (int stream = 0; stream < STREAM_COUNT; stream++)
        if (!result->output[stream].in_file && result->output[stream].size > INLINE_OUTPUT_MAX)
            return false;
    return entry->phase <= PHASE_FINISHED && result->cause < TASK_CAUSE_COUNT && result->exit_code >= -1 &&
           result->exit_code <= UINT8_MAX && result->signal >= 0 && result->signal < NSIG;
}

size_t record_entry_encode(char out[static RECORD_ENTRY_MAX], const RecordEntry *entry) {
    char *cursor = out + sizeof(uint32_t);
    for (uint32_t tag = 0; tag < ELEMENTSOF(fields); tag++) {
        char *value = cursor + FIELD_HEADER_SIZE;
        char *end = pack_value(value, fields[tag].type, (const char *)entry + fields[tag].offset);
        if (end == value)
            continue;
        pack_u32(pack_u32(cursor, tag), (uint32_t)(end - value));
        cursor = end;
    }

    size_t checked_size = (size_t)(cursor - out);
    pack_u32(out, (uint32_t)(checked_size + CHECKSUM_SIZE));
    pack_u32(cursor, compute_checksum(out, checked_size));
    return checked_size + CHECKSUM_SIZE;
}

int record_entry_decode(uint32_t version, const char *data, size_t size, RecordEntry *ret) {
    size_t entry_size = unpack_size_prefix(data, size);
    if (entry_size > size || entry_size < CHECKSUM_SIZE || !ends_with_checksum(data, entry_size))
        return -EBADMSG;

    Unpacker unpacker = {.cursor = data, .remaining_size = entry_size - CHECKSUM_SIZE};
    unpack_u32(&unpacker);
    RecordEntry entry = {};
    bool is_unpacked = version == 1 ? unpack_version_1(&unpacker, &entry) : unpack_fields(&unpacker, &entry);
    if (!is_unpacked || !unpack_is_complete(&unpacker) || !entry_is_valid(&entry))
        return -EBADMSG;
    *ret = entry;
    return 0;
}
