#include "part-input.h"

#include <errno.h>
#include <inttypes.h>

#include "contract/template.h"
#include "store/deleted-counts.h"
#include "store/part-items.h"
#include "store/part-outcomes.h"
#include "submit.h"

#define BACKLOG_DIVISOR 64 /* of the owner's QUOTA_ITEM_BYTES */
#define PART_OVERHEAD_BYTES 512

void part_input_clear(PartInput *input) {
    buffer_clear(&input->items);
    buffer_clear(&input->columns);
    if (input->submission.owner)
        submission_clear(&input->submission);
    input->part = part_unref(input->part);
}

bool part_has_full_backlog(const Part *part) {
    const PartRow *row = &part->row;
    uint64_t pending_count = part_row_get_pending_count(row);

    /* An incomplete chunk cannot run until more items arrive. */
    if (row->is_input_complete ||
        pending_count < (row->items_per_task == ITEMS_AUTOMATIC ? 1 : row->items_per_task))
        return false;
    return pending_count > 0 && pending_count * (row->stored_bytes / row->item_count) >
                                    part->owner->limits[QUOTA_ITEM_BYTES] / BACKLOG_DIVISOR;
}

int part_check_dependencies(Manager *manager, const Submission *submission, Error *error) {
    _cleanup_(dependency_set_unrefp) DependencySet *set = NULL;
    DependencySpec spec = {
        .after = (const uint64_t *)submission->after.data,
        .after_count = submission->after.size / sizeof(uint64_t),
        .account = submission->owner,
    };
    int r = submit_check_after_label(&manager->registry, submission, error);
    return r >= 0 && spec.after_count > 0 ? dependency_set_open(&manager->dependencies, &spec, &set, error)
                                          : r;
}

static int check_item(const Buffer *template, const Buffer *item, Error *error) {
    int r = template_check_item(template, item, error);
    if (r >= 0 && item->size > NULSTR_BYTES_MAX)
        return error_set(error, ERROR_LIMITS_EXCEEDED, "The item is longer than the limit of %u bytes.",
                         NULSTR_BYTES_MAX);
    return r;
}

static int check_items(PartInput *input, const Buffer *template, Error *error) {
    size_t offset = 0;
    for (Buffer item; packed_items_next(&input->items, &offset, &item); input->item_count++) {
        if (input->item_count == APPEND_ITEMS_MAX)
            return error_set(error, ERROR_LIMITS_EXCEEDED, "One call takes at most %u items.",
                             APPEND_ITEMS_MAX);
        if (check_item(template, &item, error) < 0)
            return error_set(error, error->kind, "Index %" PRIu64 ": %.900s",
                             input->first_index + input->item_count, error->message);
    }
    if (offset != input->items.size)
        return error_set(error, ERROR_INVALID_ARGS,
                         "Index %" PRIu64 ": Expected an item of one or more NUL-terminated fields.",
                         input->first_index + input->item_count);
    return 0;
}

/* These run in the transaction. They return 1, a negative errno, or 0 with `input->error` set. */

/* The call was authorized for its own executor and priority, not for those of the part that its key names. */
static int check_existing_part(PartInput *input, Db *db) {
    const char *difference = "another executor";
    int r = store_part_has_executor(db, input->row.id, input->part->executor);
    if (r > 0 && input->submission.spec.priority <= 0) {
        difference = "a higher priority";
        r = store_part_has_positive_priority(db, input->row.id);
        r = r < 0 ? r : !r;
    }
    if (r == 0)
        error_format(&input->error, ERROR_INVALID_ARGS,
                     "Invalid Key value %" PRIu64 ": the part with that key has %s.", input->key, difference);
    return r;
}

static int insert_part(PartInput *input, Db *db) {
    const Submission *submission = &input->submission;
    PartIdentity identity = {input->owner->uid, input->part->label, input->part->executor, input->user};
    input->row = (PartRow){
        .items_per_task = input->items_per_task ?: 1,
        .stored_bytes = input->stored_bytes - input->items.size - input->item_count * ITEM_OVERHEAD_BYTES,
        .next_sequence_number = input->first_sequence_number ?: 1,
    };
    int r = store_find_part(db, &identity, input->key, &input->row.id);
    if (r != 0)
        return r < 0 ? r : check_existing_part(input, db);

    PartDefinition definition = {submission->commands.arguments, input->columns, submission->spec};
    r = store_insert_part(db, &identity, &definition, input->key, &input->row);
    if (r >= 0)
        r = store_add_part_conditions(
            db, input->row.id,
            &(PartConditions){submission->delay_usec, &submission->after, submission->is_held});
    return r < 0 ? r : 1;
}

static int check_position(PartInput *input, bool has_new_items) {
    const PartRow *row = &input->row;
    Error *error = &input->error;
    if (input->first_index > row->item_count)
        error_format(error, ERROR_INVALID_ARGS,
                     "Invalid FirstIndex value %" PRIu64 ": the part has %" PRIu64 " items.",
                     input->first_index, row->item_count);
    else if (has_new_items && row->is_erased)
        error_format(error, ERROR_BUSY,
                     "Part %" PRIu64 " has succeeded, so its environment is erased; create another part.",
                     row->id);
    else if (has_new_items && input->outcome && row->next_item != row->item_count)
        error_format(error, ERROR_BUSY, "Items with an Outcome cannot follow items that have no task yet.");
    return error->kind == ERROR_NONE;
}

static int add_outcomes(const PartInput *input, Db *db, uint64_t count) {
    const PartRow *row = &input->row;
    uint64_t chunk_size = row->items_per_task == ITEMS_AUTOMATIC ? 1 : row->items_per_task;
    ItemRange range = {row->item_count, .sequence_number = row->next_sequence_number};
    int r = store_delete_label_counts(db, input->owner->uid, input->part->label);
    for (; r >= 0 && count > 0; range.sequence_number++) {
        range.count = count < chunk_size ? count : chunk_size;
        r = store_add_outcome(db, row->id, range, input->outcome,
                              input->outcome == TASK_CANCELLED ? CAUSE_CANCEL : CAUSE_NONE);
        range.first += range.count;
        count -= range.count;
    }
    return r;
}

static int append_items(PartInput *input, Db *db) {
    const PartRow *row = &input->row;
    uint64_t end_index = input->first_index + input->item_count;
    if (!check_position(input, end_index > row->item_count))
        return 0;
    if (end_index < row->item_count || row->is_erased)
        return 1;

    size_t offset = 0;
    for (uint64_t index = input->first_index; index < row->item_count; index++)
        packed_items_next(&input->items, &offset, &(Buffer){});
    Buffer items = {.data = offset > 0 ? input->items.data + offset : input->items.data,
                    .size = input->items.size - offset};
    int r = store_append_items(db, row->id, row->item_count, &items, input->is_last);
    if (r >= 0 && input->outcome && end_index > row->item_count)
        r = add_outcomes(input, db, end_index - row->item_count);
    return r < 0 ? r : 1;
}

static int apply_input(StoreChange *change, Db *db) {
    PartInput *input = CONTAINER_OF(change, PartInput, change);
    input->error.kind = ERROR_NONE;
    int r = input->is_creation ? insert_part(input, db) : 1;
    if (r <= 0)
        return r;
    r = store_read_part(db, input->row.id, &input->row);
    if (r == 0)
        batch_set_missing_error(input->part->label, input->row.id, &input->error);
    if (r > 0)
        r = append_items(input, db);
    return r <= 0 ? r : store_read_part(db, input->row.id, &input->row);
}

static void on_input_stored(LoopEvent *event) {
    PartInput *input = CONTAINER_OF(event, PartInput, change.event);
    Registry *registry = input->part->registry;
    account_release(input->owner, QUOTA_MEMORY, input->memory_bytes);
    account_release(input->owner, QUOTA_ITEM_BYTES, input->stored_bytes);
    account_release(input->owner, QUOTA_PARTS, input->is_creation);
    buffer_clear(&input->items);

    Part *existing =
        input->is_creation && input->change.result > 0 ? part_lookup(registry, input->row.id) : NULL;
    if (existing)
        part_unref(TAKE(input->part, part_ref(existing)));
    if (input->change.result < 0)
        store_get_write_error(registry->context->store, &input->error);
    else if (input->change.result > 0)
        part_set_row(input->part, &input->row);
    input->on_stored(input);
}

static int commit_input(PartInput *input, size_t definition_bytes, Error *error) {
    Account *owner = input->owner = input->part->owner;
    input->memory_bytes = definition_bytes + input->items.size + input->submission.after.size;
    input->stored_bytes = definition_bytes + input->items.size + input->item_count * ITEM_OVERHEAD_BYTES;
    int r = account_check(owner, QUOTA_PARTS, input->is_creation, error)
                ?: account_check(owner, QUOTA_ITEM_BYTES, input->stored_bytes, error)
                ?: account_charge(owner, QUOTA_MEMORY, input->memory_bytes, error);
    if (r < 0)
        return r;

    account_charge(owner, QUOTA_PARTS, input->is_creation, NULL);
    account_charge(owner, QUOTA_ITEM_BYTES, input->stored_bytes, NULL);
    input->change = (StoreChange){.event.dispatch = on_input_stored, .apply = apply_input, .adds_work = true};
    store_commit(input->part->registry->context->store, &input->change);
    return 0;
}

static int check_definition(const PartInput *input, const Pool *pool, Error *error) {
    const Submission *submission = &input->submission;
    const Buffer *template = &submission->commands.arguments;
    if (!submission->spec.label)
        return error_set(error, ERROR_INVALID_ARGS,
                         "CreatePart needs the option Label, which names the batch.");
    if (submission->spec.unique_key)
        return error_set(error, ERROR_INVALID_ARGS,
                         "CreatePart does not take the option UniqueKey; use Key.");
    if (input->first_index != 0)
        return error_set(error, ERROR_INVALID_ARGS,
                         "Invalid FirstIndex value %" PRIu64 ": a part starts at 0.", input->first_index);
    if (input->items_per_task > ITEMS_PER_TASK_MAX && input->items_per_task != ITEMS_AUTOMATIC)
        return error_set(error, ERROR_INVALID_ARGS,
                         "Invalid ItemsPerTask value %" PRIu32 ": expected 1 to %u, or %" PRIu32
                         " for automatic.",
                         input->items_per_task, ITEMS_PER_TASK_MAX, ITEMS_AUTOMATIC);
    if (uses_warm_workers(pool->effective))
        return error_set(
            error, ERROR_INVALID_ARGS,
            "The executor '%s' has warm workers, which take a request as input, not a command; see "
            "`executorctl call`.",
            pool->name);
    if (template->size == 0 || !template->data[0])
        return error_set(error, ERROR_INVALID_ARGS,
                         "The command is empty; give a program and its arguments.");
    return template_check(template, error);
}

int part_input_create(PartInput *input, Pool *pool, Error *error) {
    const Submission *submission = &input->submission;
    const Buffer *template = &submission->commands.arguments;
    int r = pool_check_running(pool, error);
    if (r >= 0)
        r = check_definition(input, pool, error);
    if (r >= 0)
        r = check_items(input, template, error);
    if (r >= 0)
        r = part_check_dependencies(manager_from_pool(pool), submission, error);
    if (r < 0)
        return r;

    input->is_creation = true;
    memcpy(input->user, submission->owner->name, sizeof(input->user));
    input->part = part_new(pool->registry, submission->owner,
                           &(PartIdentity){.label = submission->spec.label, .executor = pool->name});
    if (!input->part)
        return error_no_memory(error);
    return commit_input(input,
                        PART_OVERHEAD_BYTES + template->size + input->columns.size + submission->after.size +
                            task_spec_get_shared_bytes(&submission->spec),
                        error);
}

/* A stopped part only records its items, so it needs no executor. */
static int check_executor(const PartInput *input, const Part *part, Error *error) {
    Pool *pool;
    if (input->items.size == 0 || part->row.stop_cause || part->change_count > 0)
        return pools_check_not_stopping(part->registry, error);
    return pool_find(part->registry, part->executor, &pool, error) ?: pool_check_running(pool, error);
}

int part_input_append(PartInput *input, Part *part, Error *error) {
    _cleanup_(part_definition_clear) PartDefinition definition = {};
    Db *db = store_get_loop_db(part->registry->context->store);
    int r = check_executor(input, part, error);
    if (r < 0)
        return r;
    r = store_read_part_definition(db, part->row.id, false, &definition);
    if (r <= 0)
        return r < 0 ? store_set_read_error(db, r, error)
                     : batch_set_missing_error(part->label, part->row.id, error);

    input->part = part_ref(part);
    input->row.id = part->row.id;
    return check_items(input, &definition.template, error) ?: commit_input(input, 0, error);
}
