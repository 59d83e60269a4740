/* A wait group's AfterLabel. Once the batch has succeeded, the option is removed from the group's rows and
 * from their part, so restarts, retries and later items do not depend on what becomes of the batch. Loop
 * thread only. */
#pragma once

#include "batch-watch.h"

typedef struct LabelCondition {
    BatchWatch watch; /* `result` is valid after `on_resolved` */
    void (*on_resolved)(void *userdata);
    void *userdata;
    StoreChange removal;
    uint64_t wait_group_id, last_id;
} LabelCondition;

/* `on_resolved` is called once, never within this call. */
int label_condition_new(Registry *registry, uid_t owner, const char *label,
                        void (*on_resolved)(void *userdata), void *userdata, LabelCondition **ret,
                        Error *error);
LabelCondition *label_condition_free(LabelCondition *condition);

/* Commits the removal for the tasks of a wait group, and frees `condition` after that. */
void label_condition_remove(LabelCondition *condition, uint64_t wait_group_id, uint64_t last_id);
