#include "executor-text.h"

#include <inttypes.h>
#include <string.h>

#include "basic/cleanup.h"
#include "contract/settings.h"
#include "table.h"
#include "terminal.h"

static bool is_running(const ExecutorInfo *executor) {
    return strcmp(executor->run_state, "RUNNING") == 0;
}

const char *executor_get_state_text(const ExecutorInfo *executor) {
    return executor->paused && is_running(executor) ? "PAUSED" : executor->run_state;
}

Colour executor_get_colour(const ExecutorInfo *executor) {
    if (*executor->worker_error)
        return COLOUR_RED;
    return is_running(executor) && !executor->paused ? COLOUR_GREEN : COLOUR_YELLOW;
}

void print_executor_table(const ExecutorInfo *executors, size_t count) {
    static const Column columns[] = {
        {"NAME", .min_width = 8},
        {"STATE"},
        {"ACTIVE", .is_right_aligned = true},
        {"POOL", .is_right_aligned = true},
        {"CORE", .is_right_aligned = true},
        {"MAX", .is_right_aligned = true},
        {"QUEUED", .is_right_aligned = true},
        {"WAITING", .is_right_aligned = true},
        {"DONE", .is_right_aligned = true},
        {"REJECTED", .is_right_aligned = true},
        {},
    };
    _cleanup_(table_clear) Table table = {columns};
    for (const ExecutorInfo *executor = executors; executor < executors + count; executor++) {
        const ExecutorSetting *settings = executor->settings;
        bool bounded = settings[SETTING_QUEUE_CAPACITY].number != UINT32_MAX;
        table_add(&table, COLOUR_NONE, "%s", executor->name);
        table_add(&table, executor_get_colour(executor), "%s", executor_get_state_text(executor));
        table_add(&table, COLOUR_NONE, "%" PRIu32, executor->active_count);
        table_add(&table, COLOUR_NONE, "%" PRIu32, executor->pool_size);
        table_add(&table, COLOUR_NONE, "%s", settings[SETTING_CORE_POOL_SIZE].text);
        table_add(&table, COLOUR_NONE, "%s", settings[SETTING_MAXIMUM_POOL_SIZE].text);
        table_add(&table, COLOUR_NONE, "%" PRIu32 "%s%s", executor->queue_size, bounded ? "/" : "",
                  bounded ? settings[SETTING_QUEUE_CAPACITY].text : "");
        table_add(&table, COLOUR_NONE, "%" PRIu32, executor->waiting_count);
        table_add(&table, COLOUR_NONE, "%" PRIu64, executor->completed_task_count);
        table_add(&table, executor->rejected_count ? COLOUR_YELLOW : COLOUR_NONE, "%" PRIu64,
                  executor->rejected_count);
    }
    table_print(&table);
}
