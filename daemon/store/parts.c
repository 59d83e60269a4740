#include "parts.h"

#include "basic/clock.h"
#include "blobs.h"
#include "dependencies.h"
#include "history-clock.h"
#include "task-columns.h"

/* clang-format off */

/* The members of PartRow, as X(member, type, SQL expression). */
#define PART_FIELDS(X) \
    X(items_per_task,       INTEGER, "items_per_task") \
    X(item_count,           INTEGER, "total_items") \
    X(key,                  INTEGER, "key") \
    X(stored_bytes,         INTEGER, "stored_bytes") \
    X(next_item,            INTEGER, "min(next_item, total_items)") \
    X(next_sequence_number, INTEGER, "next_sequence_number") \
    X(stop_cause,           CAUSE,   "stop_cause") \
    X(retry_states,         INTEGER, "retry_states") \
    X(retry_item,           INTEGER, "retry_item") \
    X(due_time,             INTEGER, "due_time") \
    X(dependency_set_id,    INTEGER, "dependency_set") \
    X(create_time,          INTEGER, "create_time") \
    X(is_input_complete,    INTEGER, "input_complete") \
    X(is_held,              INTEGER, "held") \
    X(has_after_label,      INTEGER, "(SELECT after_label IS NOT NULL FROM part_definitions" \
                                     " WHERE id = parts.id)") \
    X(has_halt_group,       INTEGER, "halts") \
    X(is_erased,            INTEGER, "erased")

#define SELECT_PARTS "SELECT id" PART_FIELDS(SQL_EXPRESSION) ", owner, label, executor, user FROM parts"

#define SQL_ASSIGN_IF_GIVEN(column, ...) ", " #column " = coalesce(?, " #column ")"
#define SQL_ASSIGN_NULL(column, ...) ", " #column " = NULL"

static const char insert_definition_sql[] =
    "INSERT INTO part_definitions (id, template, columns" TASK_BLOB_COLUMNS(SQL_COLUMN)
    TASK_OPTION_COLUMNS(SQL_COLUMN) ") VALUES (?, ?, ?" TASK_BLOB_COLUMNS(SQL_PARAMETER)
    TASK_OPTION_COLUMNS(SQL_PARAMETER) ")";

static const char read_definition_sql[] =
    "SELECT template, columns" TASK_BLOB_COLUMNS(SQL_COLUMN) TASK_OPTION_COLUMNS(SQL_COLUMN)
    " FROM part_definitions WHERE id = ?1";

static const char replace_options_sql[] =
    "UPDATE part_definitions SET id = ?1, environment = coalesce(?2, environment)"
    TASK_OPTION_COLUMNS(SQL_ASSIGN_IF_GIVEN) " WHERE id = ?1";

static const char erase_sql[] =
    "UPDATE part_definitions SET id = ?1" TASK_BLOB_COLUMNS(SQL_ASSIGN_NULL) " WHERE id = ?1";

/* clang-format on */

#define BUFFER_VALUE(buffer) DB_BLOB((buffer).data ?: "", (buffer).size)

#define BLOB_VALUE_BYTES(column) BUFFER_VALUE(spec->column)
#define BLOB_VALUE_LIST(column) BUFFER_VALUE(spec->column)
#define BLOB_VALUE_OPTIONAL_LIST(column) (spec->has_##column ? BUFFER_VALUE(spec->column) : DB_NULL)
#define BLOB_VALUE(column, type, ...) BLOB_VALUE_##type(column),
#define OPTION_VALUE(column, type, ...) COLUMN_VALUE_##type(spec, column),
#define RETRY_OPTION_VALUE(column, type, is_replaced)                                                        \
    (is_replaced) ? COLUMN_VALUE_##type(spec, column) : DB_NULL,

#define READ_PRESENCE_BYTES(column)
#define READ_PRESENCE_LIST(column)
#define READ_PRESENCE_OPTIONAL_LIST(column) spec->has_##column = !db_cursor_is_null(&cursor);
#define READ_BLOB(column, type, ...) READ_PRESENCE_##type(column) COLUMN_READ_BLOB(&cursor, spec, column);
#define READ_OPTION(column, type, ...) COLUMN_READ_##type(&cursor, spec, column);
#define READ_FIELD(member, type, ...) COLUMN_READ_##type(cursor, &part, member);

void part_definition_clear(PartDefinition *definition) {
    buffer_clear(&definition->template);
    buffer_clear(&definition->columns);
    task_spec_clear(&definition->spec);
}

TaskState part_row_get_pending_state(const PartRow *row) {
    return row->is_held || row->has_after_label || row->dependency_set_id ||
                   row->due_time > history_clock_now()
               ? TASK_WAITING
               : TASK_QUEUED;
}

static PartRow read_part_fields(DbCursor *cursor) {
    PartRow part = {.id = (uint64_t)db_cursor_read_integer(cursor)};
    PART_FIELDS(READ_FIELD)
    return part;
}

static int read_part(sqlite3_stmt *row, void *ret) {
    *(PartRow *)ret = read_part_fields(&(DbCursor){.row = row});
    return 0;
}

int store_read_part(Db *db, uint64_t id, PartRow *ret) {
    return db_query(db, SELECT_PARTS " WHERE id = ?1", DB_VALUES(DB_INT(id)), read_part, ret);
}

typedef struct PartVisitor {
    PartHandler *handler;
    void *userdata;
} PartVisitor;

static int visit_part(sqlite3_stmt *row, void *userdata) {
    const PartVisitor *visitor = userdata;
    DbCursor cursor = {.row = row};
    PartRow part = read_part_fields(&cursor);
    PartIdentity identity = {.owner = (uid_t)db_cursor_read_integer(&cursor)};
    identity.label = db_cursor_read_text(&cursor) ?: "";
    identity.executor = db_cursor_read_text(&cursor) ?: "";
    identity.user = db_cursor_read_text(&cursor) ?: "";
    return visitor->handler(&part, &identity, visitor->userdata);
}

int store_visit_parts(Db *db, uid_t owner, const char *label, PartHandler *handler, void *userdata) {
    PartVisitor visitor = {handler, userdata};
    if (!label)
        return db_query_once(db, SELECT_PARTS " ORDER BY id", NULL, visit_part, &visitor);
    return db_query(db, SELECT_PARTS " WHERE label = ?1 AND owner = ?2 ORDER BY id",
                    DB_VALUES(DB_TEXT(label), DB_INT(owner)), visit_part, &visitor);
}

static int read_template(sqlite3_stmt *row, void *userdata) {
    PartDefinition *definition = userdata;
    return db_column_buffer(row, 0, &definition->template) ?: db_column_buffer(row, 1, &definition->columns);
}

static int read_definition(sqlite3_stmt *row, void *definition) {
    TaskSpec *spec = &((PartDefinition *)definition)->spec;
    DbCursor cursor = {.row = row, .column = 2};
    TASK_BLOB_COLUMNS(READ_BLOB)
    TASK_OPTION_COLUMNS(READ_OPTION)
    return cursor.error ?: read_template(row, definition);
}

int store_read_part_definition(Db *db, uint64_t id, bool with_spec, PartDefinition *definition) {
    int r = with_spec ? db_query(db, read_definition_sql, DB_VALUES(DB_INT(id)), read_definition, definition)
                      : db_query(db, "SELECT template, columns FROM part_definitions WHERE id = ?1",
                                 DB_VALUES(DB_INT(id)), read_template, definition);
    return r <= 0 ? r
                  : blob_is_string_list(&definition->template) && blob_is_string_list(&definition->columns);
}

int store_find_part(Db *db, const PartIdentity *identity, uint64_t key, uint64_t *ret_id) {
    return db_query_integer(
        db, "SELECT id FROM parts WHERE label = ?1 AND owner = ?2 AND key = ?3 AND key != 0",
        DB_VALUES(DB_TEXT(identity->label), DB_INT(identity->owner), DB_INT(key)), (int64_t *)ret_id);
}

int store_part_has_positive_priority(Db *db, uint64_t id) {
    return db_query(db, "SELECT 1 FROM part_definitions WHERE id = ?1 AND priority > 0",
                    DB_VALUES(DB_INT(id)), NULL, NULL);
}

int store_part_has_executor(Db *db, uint64_t id, const char *executor) {
    return db_query(db, "SELECT 1 FROM parts WHERE id = ?1 AND executor = ?2",
                    DB_VALUES(DB_INT(id), DB_TEXT(executor)), NULL, NULL);
}

int store_insert_part(Db *db, const PartIdentity *identity, const PartDefinition *definition, uint64_t key,
                      PartRow *row) {
    const TaskSpec *spec = &definition->spec;
    int r = db_run(db,
                   "INSERT INTO parts (owner, label, executor, user, key, items_per_task, stored_bytes,"
                   " next_sequence_number, halts, create_time, change_time)"
                   " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   DB_VALUES(DB_INT(identity->owner), DB_TEXT(identity->label), DB_TEXT(identity->executor),
                             DB_TEXT(identity->user), DB_INT(key), DB_INT(row->items_per_task),
                             DB_INT(row->stored_bytes), DB_INT(row->next_sequence_number),
                             DB_INT(spec->halt_group != 0), DB_INT(now_usec(CLOCK_REALTIME)),
                             DB_INT(history_clock_now())));
    if (r < 0)
        return r;

    row->id = (uint64_t)sqlite3_last_insert_rowid(db_get_handle(db));
    /* clang-format off */
    const DbValue values[] = {
        DB_INT(row->id), BUFFER_VALUE(definition->template), BUFFER_VALUE(definition->columns),
        TASK_BLOB_COLUMNS(BLOB_VALUE)
        TASK_OPTION_COLUMNS(OPTION_VALUE)
        {},
    };
    /* clang-format on */
    return db_run(db, insert_definition_sql, values);
}

static int replace_dependency_set(Db *db, const PartRow *row, uint64_t set_id) {
    int r = db_run(db, "UPDATE parts SET dependency_set = ?2 WHERE id = ?1",
                   DB_VALUES(DB_INT(row->id), DB_INT(set_id)));
    return r < 0 ? r : store_release_dependency_set(db, row->dependency_set_id);
}

int store_clear_part_dependencies(Db *db, const PartRow *row) {
    return row->dependency_set_id ? replace_dependency_set(db, row, 0) : 0;
}

static int add_dependencies(Db *db, uint64_t id, const Buffer *after) {
    PartRow row = {};
    int64_t serial = 0;
    int r = store_read_part(db, id, &row);
    if (r >= 0)
        r = db_query_integer(db, "UPDATE high_water SET part_set = part_set + 1 RETURNING part_set", NULL,
                             &serial);
    uint64_t set_id = PART_SET_ID_MIN + (uint64_t)serial;
    if (r >= 0)
        r = store_add_dependencies(db, set_id, (const uint64_t *)after->data, after->size / sizeof(uint64_t),
                                   row.dependency_set_id);
    return r < 0 ? r : replace_dependency_set(db, &row, set_id);
}

int store_add_part_conditions(Db *db, uint64_t id, const PartConditions *conditions) {
    int r = conditions->after->size > 0 ? add_dependencies(db, id, conditions->after) : 0;
    if (r >= 0 && conditions->is_held)
        r = store_set_part_held(db, id, true);
    if (r >= 0 && conditions->delay_usec > 0)
        r = db_run(db, "UPDATE parts SET due_time = ?2 WHERE id = ?1",
                   DB_VALUES(DB_INT(id), DB_INT(history_clock_now() + conditions->delay_usec)));
    return r;
}

int store_stop_part(Db *db, uint64_t id, TaskCause cause) {
    const DbValue *values = DB_VALUES(DB_INT(id), DB_INT(cause), DB_INT(history_clock_now()));
    int r = db_run(db,
                   "UPDATE parts SET stop_cause = iif(stop_cause, stop_cause, ?2), retry_states = 0,"
                   " change_time = ?3 WHERE id = ?1",
                   values);
    return r < 0 ? r : db_run(db, "UPDATE part_counts SET retry_count = 0 WHERE part = ?1", values);
}

int store_set_part_held(Db *db, uint64_t id, bool is_held) {
    return db_run(db, "UPDATE parts SET held = ?2 WHERE id = ?1", DB_VALUES(DB_INT(id), DB_INT(is_held)));
}

static int replace_options(Db *db, uint64_t id, const TaskSpec *spec, unsigned given_options) {
    _cleanup_(part_definition_clear) PartDefinition old = {};
    int r = store_read_part_definition(db, id, true, &old);
    if (r >= 0)
        r = environment_overlay(&old.spec.environment, &spec->environment);
    if (r < 0)
        return r;

    /* clang-format off */
    const DbValue values[] = {
        DB_INT(id), spec->environment.size > 0 ? BUFFER_VALUE(old.spec.environment) : DB_NULL,
        TASK_OPTION_COLUMNS(RETRY_OPTION_VALUE)
        {},
    };
    /* clang-format on */
    return db_run(db, replace_options_sql, values);
}

int store_retry_part(Db *db, uint64_t id, unsigned states, const TaskSpec *spec, unsigned given_options) {
    const DbValue *values =
        DB_VALUES(DB_INT(id), DB_INT(states), DB_INT(spec->halt_group != 0), DB_INT(history_clock_now()));
    int r = db_run(db,
                   "UPDATE parts SET retry_states = retry_states | ?2, retry_item = 0,"
                   " retry_sequence = (SELECT finish_sequence FROM high_water), halts = ?3, change_time = ?4,"
                   " due_time = iif(stop_cause, 0, due_time),"
                   " held = held AND NOT stop_cause AND (next_item < total_items OR NOT input_complete),"
                   " stop_cause = iif((?2 >> 6) & 1, 0, stop_cause) WHERE id = ?1",
                   values);
    if (r >= 0)
        r = db_run(db,
                   "UPDATE part_counts SET retry_count = count"
                   " WHERE part = ?1 AND ((SELECT retry_states FROM parts WHERE id = ?1) >> state) & 1",
                   values);
    return r < 0 ? r : replace_options(db, id, spec, given_options);
}

int store_erase_part(Db *db, uint64_t id) {
    return db_run(db, erase_sql, DB_VALUES(DB_INT(id)));
}

int store_erase_part_if_succeeded(Db *db, uint64_t id) {
    int r = db_run(db,
                   "UPDATE parts SET erased = 1 WHERE id = ?1 AND input_complete AND next_item = total_items"
                   " AND NOT EXISTS (SELECT 1 FROM part_counts WHERE part = ?1 AND state != 3 AND count > 0)"
                   " AND NOT EXISTS (SELECT 1 FROM tasks INDEXED BY by_label WHERE label = parts.label"
                   " AND executor = parts.executor AND state IN (0, 1, 2, 4, 5, 6, 7, 8)"
                   " AND (retried_as != 0) = 0 AND part = ?1)",
                   DB_VALUES(DB_INT(id)));
    return r <= 0 ? r : store_erase_part(db, id);
}
