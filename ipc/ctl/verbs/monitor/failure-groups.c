#include "failure-groups.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "basic/cleanup.h"
#include "basic/macro.h"
#include "basic/strv.h"
#include "format/allocation.h"
#include "format/batch-text.h"
#include "format/json.h"
#include "selection/batches.h"

/* For each state. It bounds the time that `status` takes after millions of items were cancelled. */
#define ITEMS_EXAMINED_MAX 100000

typedef struct GroupScan {
    FailureGroups *groups;
    uint64_t count, limit;
} GroupScan;

/* Takes ownership of `description`. */
static FailureGroup *get_group(FailureGroups *groups, char *description, ExecutorTaskState state, int code) {
    for (FailureGroup *group = groups->groups; group && group < groups->groups + groups->count; group++)
        if (group->state == state && strcmp(group->description, description) == 0) {
            free(description);
            return group;
        }
    groups->groups = check_alloc(reallocarray(groups->groups, groups->count + 1, sizeof(FailureGroup)));
    groups->groups[groups->count] = (FailureGroup){description, state, code};
    return &groups->groups[groups->count++];
}

static int add_item(const ExecutorItemResult *item, void *userdata) {
    GroupScan *scan = userdata;
    FailureGroup *group = get_group(scan->groups, format_item_outcome(item), item->state, item->code);
    group->count++;
    if (group->example_count < FAILURE_EXAMPLES_MAX) {
        FailureExample *example = &group->examples[group->example_count++];
        example->id = item->id;
        check_oom(strv_copy(item->fields, &example->fields));
    }
    return ++scan->count < scan->limit ? 0 : VISIT_STOP;
}

static int compare_groups(const void *a, const void *b) {
    const FailureGroup *first = a, *second = b;
    return COMPARE(first->state, second->state)
               ?: COMPARE(first->code < 0, second->code < 0)
               ?: COMPARE(second->count, first->count)
                      ?: COMPARE(first->code, second->code);
}

int failure_groups_fetch(FailureGroups *groups, ExecutorClient *client, const ExecutorBatchInfo *batch) {
    for (ExecutorTaskState state = EXECUTOR_TASK_FAILED; state < EXECUTOR_TASK_STATE_COUNT; state++) {
        GroupScan scan = {groups, .limit = MIN(batch->counts[state], ITEMS_EXAMINED_MAX)};
        int r =
            scan.limit > 0 ? batch_visit_items(client, batch, EXECUTOR_TASKS_IN(state), add_item, &scan) : 0;
        if (r != 0)
            return r;
        if (scan.count == batch->counts[state])
            continue;

        char *description;
        check_oom(asprintf(&description, "%s (%s)", executor_task_state_name(state),
                           scan.count == scan.limit ? "not examined" : "task deleted"));
        get_group(groups, description, state, -1)->count = batch->counts[state] - scan.count;
    }
    if (groups->count > 0)
        qsort(groups->groups, groups->count, sizeof(FailureGroup), compare_groups);
    return 0;
}

void failure_groups_clear(FailureGroups *groups) {
    for (size_t i = 0; i < groups->count; i++) {
        free(groups->groups[i].description);
        for (size_t j = 0; j < FAILURE_EXAMPLES_MAX; j++)
            strv_free(groups->groups[i].examples[j].fields);
    }
    free(groups->groups);
}

static json_object *json_from_group(const FailureGroup *group) {
    json_object *object = json_new_object(), *items = json_new_array();
    for (const FailureExample *example = group->examples; example < group->examples + group->example_count;
         example++) {
        json_object *item =
            json_set(json_new_object(), "Id", example->id > 0 ? json_from_uint64(example->id) : NULL);
        json_append(items, json_set(item, "Fields", json_from_strv(example->fields)));
    }
    json_set(object, "Description", json_from_string(group->description));
    json_set(object, "State", json_from_string(executor_task_state_name(group->state)));
    json_set(object, "Code", group->code >= 0 ? json_from_int64(group->code) : NULL);
    json_set(object, "Count", json_from_uint64(group->count));
    return json_set(object, "Items", items);
}

json_object *json_from_failure_groups(const FailureGroups *groups) {
    json_object *array = json_new_array();
    for (size_t i = 0; i < groups->count; i++)
        json_append(array, json_from_group(&groups->groups[i]));
    return array;
}
