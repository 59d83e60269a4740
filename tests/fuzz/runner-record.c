/* A runner's record. */
#include "fuzz.h"
#include "runner/protocol/pack.h"
#include "runner/protocol/record.h"

static void check_header(const char *data, size_t size) {
    RecordHeader header;
    char round_trip[RECORD_HEADER_SIZE];
    if (record_header_decode(data, size, &header) < 0)
        return;
    record_header_encode(round_trip, &header);
    require(memcmp(round_trip, data, sizeof(round_trip)) == 0);
}

static void check_entry_version(uint32_t version, const char *data, size_t size) {
    RecordEntry entry, round_trip;
    char first[RECORD_ENTRY_MAX], second[RECORD_ENTRY_MAX];
    if (record_entry_decode(version, data, size, &entry) < 0)
        return;
    size = record_entry_encode(first, &entry);
    require(record_entry_decode(RECORD_VERSION, first, size, &round_trip) == 0);
    require(record_entry_encode(second, &round_trip) == size && memcmp(first, second, size) == 0);
}

static void check_entry(const char *data, size_t size) {
    for (uint32_t version = 1; version <= RECORD_VERSION; version++)
        check_entry_version(version, data, size);
}

/* No fuzzer guesses a checksum. This is the one that record.h describes. */
static void write_checksum(char *data, size_t size) {
    uint32_t hash = 0x811c9dc5;
    for (; size > sizeof(hash); size--)
        hash = (hash ^ (uint8_t)*data++) * 0x01000193;
    pack_u32(data, hash);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    check_header((const char *)data, size);
    check_entry((const char *)data, size);

    size_t total = size + 2 * sizeof(uint32_t);
    _cleanup_free_ char *checksummed = malloc(total);
    require(checksummed);
    if (size >= RECORD_HEADER_SIZE) {
        write_checksum(memcpy(checksummed, data, size), RECORD_HEADER_SIZE);
        check_header(checksummed, size);
    }
    pack_bytes(pack_u32(checksummed, (uint32_t)total), data, size);
    write_checksum(checksummed, total);
    check_entry(checksummed, total);
    return 0;
}
