#include "records.h"

#include <errno.h>
#include <string.h>
#include <sys/file.h>

#include "basic/cleanup.h"
#include "basic/text.h"
#include "mark.h"
#include "record-file.h"

#define LIVE_READ_ATTEMPTS 3

void runner_directory_delete_record(RunnerDirectory *directory, uint64_t runner_id) {
    record_file_delete(directory, runner_id);
}

void runner_directory_get_remaining_processes(RunnerDirectory *directory, uint64_t runner_id,
                                              uint64_t task_id, char *out, size_t size) {
    out[0] = '\0';
    RecordHeader header = {};
    _cleanup_close_ int fd = record_file_open(directory, runner_id, &header);
    for (int i = 0; fd >= 0 && i < LIVE_READ_ATTEMPTS; i++) {
        RecordEntry entry = {};
        if (record_file_read_entry(fd, header.version, &entry) < 0)
            continue;
        if (entry.task_id == task_id)
            text_escape(out, size, entry.remaining_processes, strlen(entry.remaining_processes));
        return;
    }
}

static bool may_have_left_processes(const RunnerDirectory *directory, int fd, uint64_t runner_id) {
    RecordHeader header = {};
    RecordEntry entry = {};
    int r = record_file_read_header(directory, fd, runner_id, &header);
    if (r >= 0)
        r = record_file_wait_for_entry(fd, header.version, &entry);
    return r < 0 ? r != -ESTALE : entry.phase == PHASE_STARTED;
}

int runner_directory_delete_stale_records(RunnerDirectory *directory,
                                          bool (*is_needed)(uint64_t runner_id, void *userdata),
                                          void *userdata) {
    _cleanup_(buffer_clear) Buffer ids = {}, killed_ids = {};
    int r = record_file_list_ids(directory, &ids);
    for (size_t i = 0; r >= 0 && i < ids.size / sizeof(uint64_t); i++) {
        uint64_t id = ((const uint64_t *)ids.data)[i];
        _cleanup_close_ int fd = record_file_open_unchecked(directory, id);
        if (fd < 0 || record_file_is_locked(fd))
            continue;

        if (may_have_left_processes(directory, fd, id))
            r = buffer_append(&killed_ids, &id, sizeof(id));
        if (r >= 0 && !is_needed(id, userdata))
            record_file_delete(directory, id);
    }

    /* One scan for all of `killed_ids`, since a scan is slow under hidepid. */
    mark_kill_all((const uint64_t *)killed_ids.data, killed_ids.size / sizeof(uint64_t));
    return r;
}

static int stop_runner(const RunnerDirectory *directory, uint64_t runner_id) {
    RecordHeader header = {};
    _cleanup_close_ int fd = record_file_open(directory, runner_id, &header);
    if (fd < 0)
        return 0;
    return record_file_signal_runner(fd, header.pid, SIGTERM, NULL)
               ?: record_file_signal_runner(fd, header.pid, SIGCONT, NULL);
}

static void wait_for_runner(const RunnerDirectory *directory, uint64_t runner_id) {
    RecordHeader header;
    _cleanup_close_ int fd = record_file_open(directory, runner_id, &header);
    if (fd >= 0)
        TEMP_FAILURE_RETRY(flock(fd, LOCK_SH));
}

static bool is_always_needed(uint64_t runner_id, void *userdata) {
    return true;
}

int runner_directory_stop_runners(RunnerDirectory *directory) {
    _cleanup_(buffer_clear) Buffer list = {};
    int r = record_file_list_ids(directory, &list);
    const uint64_t *ids = (const uint64_t *)list.data;
    size_t count = list.size / sizeof(uint64_t);

    /* All are signalled before any is waited for, so that their grace periods overlap. */
    for (size_t i = 0; i < count; i++) {
        int stop_result = stop_runner(directory, ids[i]);
        r = r ?: stop_result;
    }
    for (size_t i = 0; r >= 0 && i < count; i++)
        wait_for_runner(directory, ids[i]);
    return r < 0 ? r : runner_directory_delete_stale_records(directory, is_always_needed, NULL);
}
