#include "tasks.h"

#include <stdlib.h>
#include <string.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/macro.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "contract/names.h"
#include "contract/task-state.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "options/option.h"

static ExecutorTaskFilter parsed_options;

static const char *add_state(const Option *option, const char *name) {
    int state = text_lookup(task_state_names, TASK_STATE_COUNT, name);
    if (state < 0)
        return "one or more of waiting, queued, running, succeeded, failed, timed-out, cancelled, discarded "
               "and lost";
    parsed_options.states |= EXECUTOR_TASKS_IN(state);
    return NULL;
}

static const char *parse_state_option(const Option *option, const char *value) {
    return parse_list_option(option, value, add_state);
}

const char *parse_label_option(const Option *option, const char *value) {
    return *value ? parse_text_option(option, value) : "a non-empty label";
}

const Option selection_option_table[] = {
    {'l', "label", "TEXT", parse_label_option, &parsed_options.label,
     "The tasks with this label, in any executor unless -e"},
    {0, "state", "STATE,...", parse_state_option, NULL, "The tasks in these states, likewise",
     .is_repeatable = true},
    {},
};

const Option batch_selection_option_table[] = {
    {'l', "label", "LABEL", parse_label_option, &parsed_options.label, "The batch with this label"},
    {0, "state", "STATE,...", parse_state_option, NULL, "Only its items in these states",
     .is_repeatable = true},
    {},
};

int selection_parse(char *const *arguments, Selection *selection) {
    selection->filter = parsed_options;
    selection->filter.executor = global.executor;
    STRV_FOREACH(argument, arguments)
        if (parse_ids_option(&(Option){.target = &selection->ids}, *argument))
            return print_usage_error("'%.80s' is not a task id: expected a positive integer. -e selects an "
                                     "executor, and --label a label.",
                                     *argument);
    return 0;
}

void selection_clear(Selection *selection) {
    buffer_clear(&selection->ids);
}

bool selection_has_filter(const Selection *selection) {
    return selection->filter.executor || selection->filter.label || selection->filter.states;
}

bool selection_is_empty(const Selection *selection) {
    return selection->ids.size == 0 && !selection_has_filter(selection);
}

void selection_set_default_states(Selection *selection, unsigned states) {
    if (selection->ids.size == 0 && selection->filter.states == 0)
        selection->filter.states = states;
}

int compare_ids(const void *a, const void *b) {
    return COMPARE(*(const uint64_t *)a, *(const uint64_t *)b);
}

int selection_visit_filters(ExecutorClient *client, const Selection *selection, FilterVisitor *visit,
                            void *userdata) {
    ExecutorTaskFilter filter = selection->filter;
    size_t given_count = selection_get_ids(selection).count, count = 0;
    if (given_count == 0)
        return visit(client, &filter, userdata);

    _cleanup_free_ uint64_t *ids = check_alloc(malloc(selection->ids.size));
    memcpy(ids, selection->ids.data, selection->ids.size);
    qsort(ids, given_count, sizeof(*ids), compare_ids);
    for (size_t i = 0; i < given_count; i++)
        if (count == 0 || ids[i] != ids[count - 1])
            ids[count++] = ids[i];

    int r = 0;
    for (size_t offset = 0; r == 0 && offset < count; offset += filter.ids.count) {
        filter.ids =
            (ExecutorNumbers){ids + offset, count - offset < LIST_PAGE_MAX ? count - offset : LIST_PAGE_MAX};
        r = visit(client, &filter, userdata);
    }
    return r;
}

static int check_ids(ExecutorClient *client, const ExecutorTaskFilter *filter, void *userdata) {
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_count_tasks(client, &(ExecutorTaskFilter){.ids = filter->ids},
                                        executor_blocking(&reply));
    for (size_t i = 0; r == 0 && reply->count < filter->ids.count && i < filter->ids.count; i++)
        r = executor_client_get_task(client, filter->ids.values[i], executor_blocking(NULL));
    return r;
}

int selection_check_ids(ExecutorClient *client, const Selection *selection) {
    return selection->ids.size > 0 ? selection_visit_filters(client, selection, check_ids, NULL) : 0;
}

int selection_require(ExecutorClient *client, const Selection *selection) {
    if (selection_is_empty(selection))
        return print_usage_error("Name the tasks: by id, --label, --state or -e.");
    return selection_check_ids(client, selection);
}

int selection_exclude_later_tasks(ExecutorClient *client, Selection *selection) {
    _cleanup_reply_ ExecutorReply *newest = NULL;
    int r = executor_client_list_tasks(client, &(ExecutorTaskFilter){.reverse = true, .limit = 1},
                                       executor_blocking(&newest));
    if (r == 0)
        selection->filter.before_id = newest->count > 0 ? newest->tasks->id + 1 : 1;
    return r;
}

int filter_visit_pages(ExecutorClient *client, const ExecutorTaskFilter *filter, PageVisitor *visit,
                       void *userdata) {
    ExecutorTaskFilter page = *filter;
    for (;;) {
        _cleanup_reply_ ExecutorReply *reply = NULL;
        int r =
            CALL_WITH_RECONNECT(client, executor_client_list_tasks(client, &page, executor_blocking(&reply)));
        if (r != 0 || reply->count == 0)
            return r;
        r = visit(client, reply->tasks, reply->count, userdata);
        if (r != 0)
            return r;
        *(page.reverse ? &page.before_id : &page.after_id) = reply->tasks[reply->count - 1].id;
    }
}

typedef struct PageIteration {
    PageVisitor *visit;
    void *userdata;
} PageIteration;

static int visit_filter_pages(ExecutorClient *client, const ExecutorTaskFilter *filter, void *userdata) {
    const PageIteration *iteration = userdata;
    return filter_visit_pages(client, filter, iteration->visit, iteration->userdata);
}

int selection_visit_pages(ExecutorClient *client, const Selection *selection, PageVisitor *visit,
                          void *userdata) {
    return selection_visit_filters(client, selection, visit_filter_pages, &(PageIteration){visit, userdata});
}
