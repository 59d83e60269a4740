#include "label-condition.h"

#include "store/task-changes.h"

static void on_batch_finished(BatchWatch *watch) {
    const LabelCondition *condition = CONTAINER_OF(watch, LabelCondition, watch);
    condition->on_resolved(condition->userdata);
}

int label_condition_new(Registry *registry, uid_t owner, const char *label,
                        void (*on_resolved)(void *userdata), void *userdata, LabelCondition **ret,
                        Error *error) {
    _cleanup_free_ LabelCondition *condition = malloc(sizeof(LabelCondition));
    if (!condition)
        return error_no_memory(error);
    *condition = (LabelCondition){.on_resolved = on_resolved, .userdata = userdata};
    int r = batch_watch_start(&condition->watch, registry, owner, label, on_batch_finished, error);
    if (r >= 0)
        *ret = TAKE_PTR(condition);
    return r;
}

LabelCondition *label_condition_free(LabelCondition *condition) {
    if (condition)
        batch_watch_stop(&condition->watch);
    free(condition);
    return NULL;
}

static int apply_removal(StoreChange *change, Db *db) {
    const LabelCondition *condition = CONTAINER_OF(change, LabelCondition, removal);
    return store_remove_after_label(db, condition->wait_group_id, condition->last_id);
}

static void on_removal_stored(LoopEvent *event) {
    label_condition_free(CONTAINER_OF(event, LabelCondition, removal.event));
}

void label_condition_remove(LabelCondition *condition, uint64_t wait_group_id, uint64_t last_id) {
    condition->wait_group_id = wait_group_id;
    condition->last_id = last_id;
    condition->removal =
        (StoreChange){.event.dispatch = on_removal_stored, .apply = apply_removal, .retry_on_error = true};
    store_commit(condition->watch.registry->context->store, &condition->removal);
}
