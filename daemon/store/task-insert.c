#include "task-insert.h"

#include "basic/clock.h"
#include "blobs.h"
#include "boot-stamp.h"
#include "dependencies.h"
#include "task-references.h"

#define HAS_BLOB_BYTES(column) (spec->column.size > 0)
#define HAS_BLOB_LIST(column) (spec->column.size > 0)
#define HAS_BLOB_OPTIONAL_LIST(column) spec->has_##column
#define RETAIN_BLOB(column, type, ...)                                                                       \
    if (r >= 0 && HAS_BLOB_##type(column))                                                                   \
        r = blob_retain(db, &spec->column, task_count, &blobs->column);

#define BLOB_VALUE(column, ...) DB_INT(blobs->column),
#define OPTION_VALUE(column, type, ...) COLUMN_VALUE_##type(spec, column),
#define RETRY_OPTION_VALUE(column, type, is_replaced)                                                        \
    (is_replaced) ? COLUMN_VALUE_##type(spec, column) : DB_NULL,

#define SQL_PARAMETER_OR_COLUMN(column, ...) ", coalesce(?, " #column ")"
#define SQL_ASSIGN_ZERO(column, ...) ", " #column " = 0"

/* The columns that depend on when and how tasks were submitted, in the order of SCHEDULE_VALUES(). */
#define SCHEDULE_COLUMNS "state, gate, dependency_set, submit_time, due_time, wait_stamp, held"
#define SCHEDULE_VALUES(schedule)                                                                            \
    DB_INT((schedule)->state), DB_INT((schedule)->wait_group_id), DB_INT((schedule)->dependency_set_id),     \
        DB_INT((schedule)->submit_time), DB_INT((schedule)->due_time), DB_INT((schedule)->wait_stamp),       \
        DB_INT((schedule)->is_held)

/* clang-format off */
#define ITEM_COLUMNS ", part, first_item, item_count, sequence_number"
#define TABLE_COLUMNS TASK_BLOB_COLUMNS(SQL_COLUMN) TASK_OPTION_COLUMNS(SQL_COLUMN) ITEM_COLUMNS

static const char insert_sql[] =
    "INSERT INTO tasks (id, executor, owner, user, unique_key, label, argv, attached, stored_bytes, "
    SCHEDULE_COLUMNS TABLE_COLUMNS ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?"
    TASK_BLOB_COLUMNS(SQL_PARAMETER) TASK_OPTION_COLUMNS(SQL_PARAMETER) ", ?, ?, ?, ?)";

static const char copy_sql[] =
    "INSERT INTO tasks (id, executor, owner, user, unique_key, label, argv, attached, stored_bytes, "
    SCHEDULE_COLUMNS TABLE_COLUMNS ")"
    " SELECT ?2, executor, owner, user, unique_key, label, argv, 0, stored_bytes + ?3, ?, ?, ?, ?, ?, ?, ?"
    TASK_BLOB_COLUMNS(SQL_PARAMETER) TASK_OPTION_COLUMNS(SQL_PARAMETER_OR_COLUMN) ITEM_COLUMNS
    " FROM tasks WHERE id = ?1";

static const char mark_retried_sql[] =
    "UPDATE tasks SET retried_as = ?2, dependency_set = 0" TASK_BLOB_COLUMNS(SQL_ASSIGN_ZERO)
    " WHERE id = ?1";
/* clang-format on */

typedef struct Schedule {
    TaskState state;
    uint64_t wait_group_id, dependency_set_id;
    uint64_t submit_time, due_time, wait_stamp;
    bool is_held;
} Schedule;

static Schedule compute_schedule(const NewTasks *tasks) {
    Schedule schedule = {
        .state = TASK_QUEUED,
        .dependency_set_id = tasks->after_count > 0 ? tasks->first_id : tasks->stored_set_id,
        .submit_time = now_usec(CLOCK_REALTIME),
        .is_held = tasks->is_held,
    };
    if (tasks->delay_usec > 0) {
        schedule.due_time = usec_add(schedule.submit_time, tasks->delay_usec);
        schedule.wait_stamp = boot_stamp_now();
    }
    if (tasks->delay_usec > 0 || schedule.dependency_set_id != 0 || tasks->is_held ||
        tasks->spec->after_label) {
        schedule.state = TASK_WAITING;
        schedule.wait_group_id = tasks->first_id;
    }
    return schedule;
}

/* So that no id is reused after the newest rows are deleted or lost to corruption. Returns 1. */
static int raise_high_water(Db *db) {
    int r = db_run(db, "UPDATE high_water SET id = max(id, coalesce((SELECT max(id) FROM tasks), 0))", NULL);
    return r < 0 ? r : 1;
}

/* Returns 1, or 0 with nothing changed if a task in `after` has been deleted. */
static int insert_dependencies(Db *db, const NewTasks *tasks) {
    int r = 1;
    for (size_t i = 0; r > 0 && i < tasks->after_count; i++)
        r = db_query(db, "SELECT 1 FROM tasks WHERE id = ?1",
                     DB_VALUES(DB_INT(dependency_get_id(tasks->after[i]))), NULL, NULL);
    if (r <= 0 || tasks->after_count == 0)
        return r;
    r = store_add_dependencies(db, tasks->first_id, tasks->after, tasks->after_count, tasks->stored_set_id);
    return r < 0 ? r : 1;
}

static int retain_blobs(Db *db, const TaskSpec *spec, size_t task_count, TaskBlobIds *blobs) {
    int r = 0;
    TASK_BLOB_COLUMNS(RETAIN_BLOB)
    return r;
}

static int insert_task(Db *db, const NewTasks *tasks, size_t index, const Schedule *schedule,
                       const TaskBlobIds *blobs) {
    const TaskSpec *spec = tasks->spec;
    ItemRange range = tasks->part_id ? tasks->ranges[index] : (ItemRange){.count = 1};
    Buffer argv = commands_get(tasks->commands, tasks->first_command + index);
    uint32_t stored_bytes = task_spec_get_stored_bytes(spec, tasks->commands, tasks->first_command + index) +
                            (index == 0 ? store_get_dependency_bytes(tasks->after_count) : 0);
    /* clang-format off */
    const DbValue values[] = {
        DB_INT(tasks->first_id + index), DB_TEXT(tasks->executor), DB_INT(tasks->owner), DB_TEXT(tasks->user),
        DB_TEXT(spec->unique_key), DB_TEXT(spec->label), DB_BLOB(argv.data, argv.size), DB_INT(tasks->caller),
        DB_INT(stored_bytes), SCHEDULE_VALUES(schedule),
        TASK_BLOB_COLUMNS(BLOB_VALUE)
        TASK_OPTION_COLUMNS(OPTION_VALUE)
        DB_INT(tasks->part_id), DB_INT(range.first), DB_INT(range.count), DB_INT(range.sequence_number),
        {},
    };
    /* clang-format on */
    return db_run(db, insert_sql, values);
}

int store_insert_tasks(Db *db, const NewTasks *tasks) {
    Schedule schedule = compute_schedule(tasks);
    int r = insert_dependencies(db, tasks);
    if (r <= 0)
        return r;

    TaskBlobIds blobs = {};
    r = retain_blobs(db, tasks->spec, tasks->count, &blobs);
    for (size_t i = 0; r >= 0 && i < tasks->count; i++)
        r = insert_task(db, tasks, i, &schedule, &blobs);
    return r < 0 ? r : raise_high_water(db);
}

static int copy_task(Db *db, uint64_t old_id, const NewTasks *copy, unsigned given_options,
                     const TaskBlobIds *blobs) {
    const TaskSpec *spec = copy->spec;
    Schedule schedule = compute_schedule(copy);
    uint64_t added_bytes = spec->environment.size + store_get_dependency_bytes(copy->after_count);
    /* clang-format off */
    const DbValue values[] = {
        DB_INT(old_id), DB_INT(copy->first_id), DB_INT(added_bytes), SCHEDULE_VALUES(&schedule),
        TASK_BLOB_COLUMNS(BLOB_VALUE)
        TASK_OPTION_COLUMNS(RETRY_OPTION_VALUE)
        {},
    };
    /* clang-format on */
    return db_run(db, copy_sql, values);
}

int store_mark_task_retried(Db *db, uint64_t old_id, uint64_t new_id, uint64_t dependency_set_id) {
    int r = db_run(db, mark_retried_sql, DB_VALUES(DB_INT(old_id), DB_INT(new_id)));
    if (r >= 0)
        r = store_release_dependency_set(db, dependency_set_id);
    return r < 0 ? r : store_record_retry(db, old_id, new_id);
}

int store_insert_retry(Db *db, uint64_t old_id, const NewTasks *copy, unsigned given_options) {
    TaskReferences old = {};
    int r = task_references_load(db, old_id, &old);
    if (r > 0)
        r = old.was_retried ? 0 : insert_dependencies(db, copy);
    if (r <= 0)
        return r;

    if (copy->spec->environment.size > 0)
        r = blob_extend_environment(db, &old.blobs.environment, &copy->spec->environment);
    if (r >= 0)
        r = copy_task(db, old_id, copy, given_options, &old.blobs);

    /* The retry of a Run lacks the caller's standard input, and must not read an empty one in its place. */
    if (r >= 0 && old.is_attached && old.blobs.input == 0)
        r = db_run(db, "UPDATE tasks SET input_mode = max(input_mode, ?2) WHERE id = ?1",
                   DB_VALUES(DB_INT(copy->first_id), DB_INT(INPUT_MODE_UNREADABLE)));

    /* The references have moved to the copy. */
    if (r >= 0)
        r = store_mark_task_retried(db, old_id, copy->first_id, old.dependency_set_id);
    return r < 0 ? r : raise_high_water(db);
}
