/* Selects the tasks that a verb operates on: the intersection of ids, --label, --state and -e. */
#pragma once

#include "basic/buffer.h"
#include "executor-client.h"
#include "options/option.h"

extern const Option selection_option_table[];

/* The same options, described for a verb that selects the items of one batch. */
extern const Option batch_selection_option_table[];

/* Rejects an empty value, so that an unset shell variable does not select all unlabelled tasks. */
OptionParser parse_label_option;

typedef struct Selection {
    ExecutorTaskFilter filter; /* all but the ids */
    Buffer ids;                /* of uint64_t, as given */
} Selection;

/* Returns a status. Call selection_clear() even on failure. */
int selection_parse(char *const *arguments, Selection *selection);
void selection_clear(Selection *selection);

static inline ExecutorNumbers selection_get_ids(const Selection *selection) {
    return (ExecutorNumbers){(const void *)selection->ids.data, selection->ids.size / sizeof(uint64_t)};
}

/* Orders uint64_t for qsort(). */
int compare_ids(const void *a, const void *b);

/* Whether -e, --label or --state was given; and whether neither those nor ids were. */
bool selection_has_filter(const Selection *selection);
bool selection_is_empty(const Selection *selection);

/* Both reject unknown ids; selection_require() also rejects an empty selection. They return a status. */
int selection_require(ExecutorClient *client, const Selection *selection);
int selection_check_ids(ExecutorClient *client, const Selection *selection);

/* Restricts the filter to `states`, unless ids or --state were given. */
void selection_set_default_states(Selection *selection, unsigned states);

/* Restricts the filter to the tasks that exist now. Returns a status. */
int selection_exclude_later_tasks(ExecutorClient *client, Selection *selection);

/* Iteration stops at the first nonzero status and returns it. Ids are visited once each, in ascending order.
 */
typedef int FilterVisitor(ExecutorClient *client, const ExecutorTaskFilter *filter, void *userdata);
typedef int PageVisitor(ExecutorClient *client, const ExecutorTaskInfo *tasks, size_t count, void *userdata);

/* Visits filters that together match `selection`, each with at most LIST_PAGE_MAX ids. */
int selection_visit_filters(ExecutorClient *client, const Selection *selection, FilterVisitor *visit,
                            void *userdata);

/* Visit the matching tasks, one page at a time. */
int selection_visit_pages(ExecutorClient *client, const Selection *selection, PageVisitor *visit,
                          void *userdata);
int filter_visit_pages(ExecutorClient *client, const ExecutorTaskFilter *filter, PageVisitor *visit,
                       void *userdata);
