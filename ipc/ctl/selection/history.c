#include "history.h"

#include <inttypes.h>
#include <string.h>

#include "basic/cleanup.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "format/messages.h"
#include "format/task-text.h"
#include "tasks.h"

int history_count_deleted(ExecutorClient *client, const Selection *selection,
                          uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]) {
    memset(counts, 0, EXECUTOR_TASK_STATE_COUNT * sizeof(*counts));
    if (selection->ids.size > 0)
        return 0;

    const ExecutorTaskFilter *source = &selection->filter;
    ExecutorTaskFilter filter = {
        .executor = source->executor, .states = source->states, .label = source->label};
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = CALL_WITH_RECONNECT(
        client, executor_client_count_deleted_tasks(client, &filter, executor_blocking(&reply)));
    if (r == 0)
        memcpy(counts, reply->counts, EXECUTOR_TASK_STATE_COUNT * sizeof(*counts));
    return r;
}

bool history_print_deleted(const uint64_t counts[static EXECUTOR_TASK_STATE_COUNT]) {
    uint64_t total = sum_state_counts(counts, ~0U);
    if (total == 0)
        return false;
    _cleanup_free_ char *states = format_state_counts(counts);
    print_message("%" PRIu64 " matching task%s missing (%s): `clean` or the history limits deleted %s.",
                  total, total == 1 ? " is" : "s are", states, total == 1 ? "it" : "them");
    return true;
}

int history_report_deleted(ExecutorClient *client, const Selection *selection, int label_status) {
    uint64_t counts[EXECUTOR_TASK_STATE_COUNT];
    int r = history_count_deleted(client, selection, counts);
    return r == 0 && history_print_deleted(counts) && selection->filter.label ? label_status : r;
}
