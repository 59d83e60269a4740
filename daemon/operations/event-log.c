#include "event-log.h"

#include <inttypes.h>

#include "base/log.h"
#include "core/task.h"

static void on_task_finished(Listener *listener, const Task *task, const TaskOutcome *outcome) {
    /* ShutdownNow or a rejection policy may drop a million tasks, and the pool's own message covers them. */
    int level = outcome->state == TASK_SUCCEEDED || task->location == LOCATION_STORE ? LOG_DEBUG : LOG_INFO;
    const char *state = task_state_names[outcome->state];
    log_write(level, (LogSubject){task->pool->name, task->id, state, outcome->code},
              "Task %" PRIu64 " ended: %s, status %d.", task->id, state, outcome->code);
}

static void on_settings_changed(Listener *listener, Pool *pool, SettingSet changed) {
    _cleanup_(buffer_clear) Buffer text = {};
    for (SettingId id = 0; id < SETTING_COUNT; id++)
        if (changed.contains[id]) {
            bool shows_value = setting_table[id].type != SETTING_TYPE_STRV; /* a list may contain secrets */
            buffer_printf(&text, " %s%s", setting_table[id].key, shows_value ? "=" : "");
            if (shows_value)
                setting_format(&text, id, &pool->effective->settings.values[id]);
        }
    if (text.data)
        log_executor(LOG_INFO, pool->name, "Changed:%s", text.data);
}

void event_log_subscribe(Listener *listener, Registry *registry) {
    *listener = (Listener){.on_task_finished = on_task_finished, .on_settings_changed = on_settings_changed};
    registry_subscribe(registry, listener);
}
