#include "retention.h"

#include <string.h>

#include "basic/macro.h"

static int compare_keys(const RetentionEntry *a, const RetentionEntry *b) {
    return strcmp(a->label, b->label) ?: strcmp(a->executor, b->executor) ?: COMPARE(a->owner, b->owner);
}

static int compare_entries(const RetentionEntry *a, const RetentionEntry *b) {
    return compare_keys(a, b) ?: COMPARE(a->serial, b->serial);
}

RB_GENERATE_INTERNAL(RetentionTree, RetentionEntry, link, compare_entries, __attribute__((unused)) static)

void retention_index_add(RetentionIndex *index, RetentionEntry *entry) {
    pthread_mutex_lock(&index->lock);
    entry->serial = ++index->last_serial;
    RB_INSERT(RetentionTree, &index->entries, entry);
    pthread_mutex_unlock(&index->lock);
}

void retention_index_remove(RetentionIndex *index, RetentionEntry *entry) {
    pthread_mutex_lock(&index->lock);
    RB_REMOVE(RetentionTree, &index->entries, entry);
    pthread_mutex_unlock(&index->lock);
}

void retention_index_move(RetentionIndex *index, RetentionEntry *entry, uint64_t finished_after,
                          uint64_t after_id) {
    pthread_mutex_lock(&index->lock);
    entry->finished_after = finished_after;
    entry->after_id = after_id;
    pthread_mutex_unlock(&index->lock);
}

/* With a NULL `task`, any entry with the key will do. */
static bool has_entry(RetentionIndex *index, RetentionEntry key, const TaskSummary *task) {
    for (RetentionEntry *entry = RB_NFIND(RetentionTree, &index->entries, &key);
         entry && compare_keys(entry, &key) == 0; entry = RB_NEXT(RetentionTree, &index->entries, entry))
        if (!task || (task->finish_sequence > entry->finished_after && task->id > entry->after_id))
            return true;
    return false;
}

static bool is_covered(RetentionIndex *index, const char *executor, const char *label, uid_t owner,
                       const TaskSummary *task) {
    pthread_mutex_lock(&index->lock);
    bool covers = has_entry(index, (RetentionEntry){executor, label, RETENTION_ALL_OWNERS}, task) ||
                  has_entry(index, (RetentionEntry){executor, label, owner}, task) ||
                  has_entry(index, (RetentionEntry){RETENTION_ALL_EXECUTORS, label, owner}, task);
    pthread_mutex_unlock(&index->lock);
    return covers;
}

bool retention_index_covers(RetentionIndex *index, const char *executor, const char *label, uid_t owner) {
    return is_covered(index, executor, label, owner, NULL);
}

bool retention_index_covers_task(RetentionIndex *index, const TaskSummary *task) {
    return is_covered(index, task->executor, task->label ?: "", task->owner, task);
}
