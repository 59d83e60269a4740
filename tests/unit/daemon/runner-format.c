/* The encodings of records, job messages and requests. */
#include "runner-fixture.h"
#include "runner/protocol/job-message.h"
#include "runner/protocol/pack.h"
#include "runner/protocol/request.h"

static void load_version_1(Buffer *record) {
    _cleanup_close_ int fd = open(RECORD_VERSION_1, O_RDONLY | O_CLOEXEC);
    assert_int_equal(read_to_end(fd, SIZE_MAX, record), 0);
}

static int decode_record(const char *data, size_t size, RecordHeader *header, RecordEntry *entry) {
    return record_header_decode(data, size, header)
               ?: record_entry_decode(header->version, data + RECORD_HEADER_SIZE, size - RECORD_HEADER_SIZE,
                                      entry);
}

/* Every release must read this file, and accept the request of test_version_1_request(). Never change either.
 */
static void test_version_1_record(void **state) {
    _cleanup_(buffer_clear) Buffer record = {};
    load_version_1(&record);
    RecordHeader header = {};
    RecordEntry entry = {};
    assert_int_equal(decode_record(record.data, record.size, &header, &entry), 0);

    assert_int_equal(header.pid, 4242);
    assert_int_equal(header.runner_id, 0x1122334455667788);
    assert_memory_equal(header.boot_id, "01234567-89ab-cdef-0123-456789abcdef", BOOT_ID_SIZE);
    assert_true(entry.task_id == 0xa1b2c3d4e5 && entry.attempt == 3 && entry.phase == PHASE_FINISHED);

    const RunnerResult *result = &entry.result;
    assert_true(result->cause == CAUSE_TIMEOUT && result->exit_code == -1 && result->signal == SIGTERM);
    assert_true(result->finish_time == 1700000000000000 && result->run_usec == 2500000);
    assert_true(result->cpu_usec == 1250000 && result->memory_peak == 8 << 20);
    assert_string_equal(result->error, "detail");
    assert_true(result->output[STREAM_OUTPUT].size == 6 && !result->output[STREAM_OUTPUT].in_file);
    assert_memory_equal(result->output[STREAM_OUTPUT].data, "h\xe9\0lo\n", 6);
    assert_true(result->output[STREAM_ERROR].size == UINT64_C(5) << 30 &&
                result->output[STREAM_ERROR].in_file);
}

static char *pack_field(char *cursor, uint32_t tag, const char *value, size_t size) {
    return pack_bytes(pack_u32(pack_u32(cursor, tag), (uint32_t)size), value, size);
}

#define PACK_FIELD(cursor, tag, value) pack_field(cursor, tag, value, sizeof(value) - 1)

/* Adds the size and checksum to the body that ends at `end`, and decodes the entry. */
static int decode_body(char *bytes, char *end, RecordEntry *entry) {
    size_t size = (size_t)(end - bytes) + sizeof(uint32_t);
    pack_u32(bytes, (uint32_t)size);
    uint32_t hash = 0x811c9dc5;
    for (const char *cursor = bytes; cursor < end; cursor++)
        hash = (hash ^ (uint8_t)*cursor) * 0x01000193;
    pack_u32(end, hash);
    return record_entry_decode(2, bytes, size, entry);
}

/* Every release must read these tags. Never change them. */
static void test_version_2_fields_with_an_unknown_tag(void **state) {
    char bytes[512], *cursor = bytes + sizeof(uint32_t);
    cursor = PACK_FIELD(cursor, 1000, "of a later release");
    cursor = PACK_FIELD(cursor, 22, "\1");
    cursor = PACK_FIELD(cursor, 21, "\4\0\0\0");
    cursor = PACK_FIELD(cursor, 20, "\0\0\0\0\1\0\0\0");
    cursor = PACK_FIELD(cursor, 14, "ok");
    cursor = PACK_FIELD(cursor, 12, "\2\0\0\0\0\0\0\0");
    cursor = PACK_FIELD(cursor, 7, "detail");
    cursor = PACK_FIELD(cursor, 5, "\xff\xff\xff\xff");
    cursor = PACK_FIELD(cursor, 2, "\2\0\0\0");
    cursor = PACK_FIELD(cursor, 0, "\7\0\0\0\0\0\0\0");

    RecordEntry entry = {};
    const RunnerResult *result = &entry.result;
    assert_int_equal(decode_body(bytes, cursor, &entry), 0);
    assert_true(entry.task_id == 7 && entry.attempt == 0 && entry.phase == PHASE_FINISHED);
    assert_true(result->exit_code == -1 && result->input_is_lost && result->terminated_process_count == 4);
    assert_int_equal(result->omitted_output_bytes, UINT64_C(1) << 32);
    assert_string_equal(result->error, "detail");
    assert_int_equal(result->output[STREAM_OUTPUT].size, 2);
    assert_memory_equal(result->output[STREAM_OUTPUT].data, "ok", 2);

    assert_int_equal(decode_body(bytes, PACK_FIELD(cursor, 1, "\1\0"), &entry), -EBADMSG);
    assert_int_equal(decode_body(bytes, PACK_FIELD(cursor, 1001, "cut short") - 1, &entry), -EBADMSG);
}

static void test_version_1_request(void **state) {
    siginfo_t info = runner_request_encode(&(RunnerRequest){0xfedcba987654, SERIAL_ANY, true, SIGKILL});
    assert_int_equal(info.si_signo, 40);
    assert_int_equal((uint32_t)info.si_errno, 0xfedc0089);
    assert_int_equal((uint32_t)info.si_value.sival_int, 0xba987654);
}

static void test_any_record_corruption_is_detected(void **state) {
    _cleanup_(buffer_clear) Buffer record = {};
    load_version_1(&record);
    RecordHeader header;
    RecordEntry entry;
    size_t size = record.size - strlen("left over");
    for (size_t i = 0; i < size; i++) {
        _cleanup_free_ char *truncated = malloc(i + 1);
        assert_true(decode_record(memcpy(truncated, record.data, i), i, &header, &entry) < 0);
        for (int bit = 0; bit < 8; bit++) {
            ((uint8_t *)record.data)[i] ^= 1U << bit;
            assert_true(decode_record(record.data, record.size, &header, &entry) < 0);
            ((uint8_t *)record.data)[i] ^= 1U << bit;
        }
    }
}

static void test_the_largest_entry_fits(void **state) {
    RecordEntry entry = {.phase = PHASE_FINISHED}, decoded = {};
    memset(entry.result.error, 'e', sizeof(entry.result.error) - 1);
    for (int stream = 0; stream < STREAM_COUNT; stream++) {
        entry.result.output[stream].size = INLINE_OUTPUT_MAX;
        memset(entry.result.output[stream].data, '0' + stream, INLINE_OUTPUT_MAX);
    }

    char bytes[RECORD_ENTRY_MAX];
    size_t size = record_entry_encode(bytes, &entry);
    assert_true(size <= sizeof(bytes));
    assert_int_equal(record_entry_decode(RECORD_VERSION, bytes, size, &decoded), 0);
    assert_string_equal(decoded.result.error, entry.result.error);
    assert_memory_equal(decoded.result.output[1].data, entry.result.output[1].data, INLINE_OUTPUT_MAX);

    entry.result.cause = TASK_CAUSE_COUNT;
    assert_int_equal(record_entry_decode(RECORD_VERSION, bytes, record_entry_encode(bytes, &entry), &decoded),
                     -EBADMSG);
}

/* A message that decodes must encode again, which proves that its strings are in bounds and terminated. */
static void test_mutated_job_messages(void **state) {
    RunnerJob job = {.argv = {"a\0b", 4}, .environment = {"C=d", 4}, .directory = "/", .fds = {-1, 8, -1, 9}};
    _cleanup_(buffer_clear) Buffer message = {};
    assert_int_equal(job_encode(&message, &job, 1), 0);

    const int fds[] = {20, 21};
    DecodedJob decoded;
    assert_int_equal(job_decode(message.data, message.size, fds, 1, &decoded), -EBADMSG);
    assert_int_equal(job_decode(message.data, message.size, fds, 2, &decoded), 0);
    assert_memory_equal(decoded.job.fds, ((int[]){-1, 20, -1, 21}), sizeof(job.fds));

    srandom(1);
    int accepted = 0;
    for (int iteration = 0; iteration < 20000; iteration++) {
        size_t size = iteration % 4 == 0 ? 1 + (size_t)random() % message.size : message.size;
        _cleanup_free_ char *mutated = memcpy(malloc(size), message.data, size);
        for (int i = 0; i < 3; i++)
            mutated[(size_t)random() % size] = (char)(random() % 2 ? random() : random() % 8);
        if (job_decode(mutated, size, fds, 2, &decoded) < 0)
            continue;

        _cleanup_(buffer_clear) Buffer reencoded = {};
        assert_int_equal(job_encode(&reencoded, &decoded.job, decoded.serial), 0);
        assert_true(reencoded.size <= size);
        accepted++;
    }
    assert_in_range(accepted, 100, 15000);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_version_1_record),
        cmocka_unit_test(test_version_2_fields_with_an_unknown_tag),
        cmocka_unit_test(test_version_1_request),
        cmocka_unit_test(test_any_record_corruption_is_detected),
        cmocka_unit_test(test_the_largest_entry_fits),
        cmocka_unit_test(test_mutated_job_messages),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
