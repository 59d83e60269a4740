#include "ownership.h"

#include <inttypes.h>
#include <stdlib.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "tasks.h"

/* A request to a warm worker also has an empty argv, but it always has a code, an attempt or a wait_reason.
 */
bool task_is_private(const ExecutorTaskInfo *task) {
    return uses_system_service() && !task->argv[0] && task->code < 0 && task->attempt == 0 &&
           !*task->wait_reason;
}

typedef struct OwnPageIteration {
    PageVisitor *visit;
    void *userdata;
} OwnPageIteration;

static int visit_own_tasks(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count,
                           void *userdata) {
    const OwnPageIteration *iteration = userdata;
    _cleanup_free_ ExecutorTaskInfo *own = check_alloc(calloc(count, sizeof(*own)));
    size_t own_count = 0;
    for (size_t i = 0; i < count; i++)
        if (!task_is_private(&tasks[i]))
            own[own_count++] = tasks[i];
    return iteration->visit(client, own, own_count, iteration->userdata);
}

int selection_visit_own_pages(ExecutorClient *client, const Selection *selection, PageVisitor *visit,
                              void *userdata) {
    if (selection->ids.size > 0)
        return selection_visit_pages(client, selection, visit, userdata);
    return selection_visit_pages(client, selection, visit_own_tasks, &(OwnPageIteration){visit, userdata});
}

static int reject_private_tasks(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count,
                                void *unused) {
    for (const ExecutorTaskInfo *task = tasks; task < tasks + count; task++)
        if (task_is_private(task))
            return print_error("Task %" PRIu64 " is %s's; only its owner and root may do that.", task->id,
                               task->user);
    return 0;
}

int selection_require_own(ExecutorClient *client, const Selection *selection) {
    bool needs_check = uses_system_service() && selection->ids.size > 0;
    return needs_check ? selection_visit_pages(client, &(Selection){.ids = selection->ids},
                                               reject_private_tasks, NULL)
                       : 0;
}

static int collect_ids(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count, void *ids) {
    for (size_t i = 0; i < count; i++)
        check_oom(buffer_append(ids, &tasks[i].id, sizeof(uint64_t)));
    return 0;
}

int selection_collect_ids(ExecutorClient *client, const Selection *selection, Buffer *ids) {
    return selection_visit_own_pages(client, selection, collect_ids, ids);
}
