#include "part-commands.h"

#include <errno.h>
#include <sys/param.h>

#include "basic/strv.h"
#include "contract/template.h"
#include "store/part-items.h"
#include "store/part-outcomes.h"

#define ROUND_BYTES_MAX (512U << 10)
#define RETRY_ROWS_PER_ROUND 512
#define ARGUMENT_MARGIN_BYTES 8192   /* for the variables that the daemon adds, and an interpreter */
#define AUTOMATIC_BYTES (128U << 10) /* the kernel allows this much under any stack limit */
#define ARGUMENT_BYTES_MIN (16U << 10)

typedef struct Builder {
    const Part *part;
    const Buffer *template;
    ItemReader reader;
    size_t argument_limit;
    Commands *commands;
    PartCommands *result;
    Buffer packed, items; /* of one chunk; `items` is of Buffer, and points into `packed` */
} Builder;

static void builder_clear(Builder *builder) {
    item_reader_clear(&builder->reader);
    buffer_clear(&builder->packed);
    buffer_clear(&builder->items);
}

static size_t get_nulstr_size(const Buffer *nulstr) {
    size_t size = nulstr->size;
    for (const char *string = NULL; (string = nulstr_next(nulstr, string));)
        size += sizeof(char *);
    return size;
}

static size_t get_strv_size(char *const *strv) {
    size_t size = 0;
    STRV_FOREACH(string, strv)
        size += strlen(*string) + 1 + sizeof(char *);
    return size;
}

static size_t get_argument_limit(const Part *part, const TaskSpec *spec) {
    const EffectiveSettings *effective = part->feeder.pool->effective;
    size_t limit = part->row.items_per_task == ITEMS_AUTOMATIC
                       ? AUTOMATIC_BYTES
                       : MIN((size_t)sysconf(_SC_ARG_MAX), NULSTR_BYTES_MAX);
    size_t used = get_nulstr_size(&spec->environment) +
                  get_strv_size(SETTING_OF(effective, ENVIRONMENT).strv) +
                  get_strv_size(SETTING_OF(effective, LAUNCHER).strv) + ARGUMENT_MARGIN_BYTES +
                  (spec->has_inherited_environment ? get_nulstr_size(&spec->inherited_environment)
                                                   : get_strv_size(environ));
    return MAX(limit, used + ARGUMENT_BYTES_MIN) - used;
}

/* Reads the items of `range`, and shortens it to those that fit in `limit` bytes. One always does. */
static int read_chunk(Builder *builder, ItemRange *range, size_t limit) {
    size_t size = template_get_base_size(builder->template);
    builder->packed.size = builder->items.size = 0;
    for (uint64_t i = 0; i < range->count; i++) {
        Buffer item;
        int r = item_reader_read(&builder->reader, builder->part->row.id, range->first + i, &item);
        if (r < 0)
            return r;
        size += range->count > 1 ? template_get_item_size(builder->template, &item) : 0;
        if (i > 0 && size > limit)
            range->count = i;
        else if (packed_items_append(&builder->packed, &item) < 0)
            return -ENOMEM;
    }

    Buffer item;
    for (size_t offset = 0; packed_items_next(&builder->packed, &offset, &item);)
        if (buffer_append(&builder->items, &item, sizeof(item)) < 0)
            return -ENOMEM;
    return 0;
}

/* Returns 1, or 0 if the items have no command; `result->error` then says why. */
static int add_command(Builder *builder, ItemRange *range, size_t limit) {
    Error *error = &builder->result->error;
    int r = read_chunk(builder, range, limit);
    if (r == -EUCLEAN)
        error_format(error, ERROR_STORAGE, "The stored items are damaged.");
    if (r >= 0)
        r = template_expand(builder->template, (const Buffer *)builder->items.data, range->count,
                            range->sequence_number, &builder->commands->arguments, error);
    if (r < 0)
        return r == -EUCLEAN || r == -EINVAL ? 0 : r;
    return commands_end_command(builder->commands) ?: buffer_append(&builder->result->ranges, range, sizeof(*range)) ?: 1;
}

static bool has_space(const Builder *builder, size_t task_count) {
    return commands_get_count(builder->commands) < task_count &&
           builder->commands->arguments.size < ROUND_BYTES_MAX;
}

/* Returns 0 if the chunk has to wait for more items. */
static uint64_t get_chunk_size(const Part *part, uint64_t first_index) {
    const PartRow *row = &part->row;
    uint64_t remaining_count = row->item_count - first_index;
    if (remaining_count > 0 && row->items_per_task == ITEMS_AUTOMATIC)
        return chunk_sizer_get_size(&part->feeder.sizer, remaining_count, row->item_count,
                                    SETTING_OF(part->feeder.pool->effective, MAXIMUM_POOL_SIZE).number);
    return remaining_count >= row->items_per_task ? row->items_per_task
           : row->is_input_complete               ? remaining_count
                                                  : 0;
}

static int build_new_commands(Builder *builder, size_t task_count) {
    const PartRow *row = &builder->part->row;
    ItemRange range = {row->next_item, .sequence_number = row->next_sequence_number};
    int r = 1;
    while (r > 0 && has_space(builder, task_count) &&
           (range.count = get_chunk_size(builder->part, range.first))) {
        r = add_command(builder, &range, builder->argument_limit);
        if (r == 0 && commands_get_count(builder->commands) == 0)
            builder->result->invalid_range = range;
        range = (ItemRange){range.first + range.count, .sequence_number = range.sequence_number + 1};
    }
    return r;
}

/* A chunk keeps its items. One that has no command keeps its outcome. */
static int build_retry_commands(Builder *builder, size_t task_count) {
    PartCommands *result = builder->result;
    _cleanup_(buffer_clear) Buffer ranges = {};
    size_t limit = MIN(task_count * 8, RETRY_ROWS_PER_ROUND);
    result->is_retry = true;
    result->retry_cursor = builder->part->row.retry_item;
    int r = store_find_retry_ranges(builder->reader.db, builder->part->row.id, &result->retry_cursor, limit,
                                    &ranges);
    result->is_retry_finished = r >= 0 && (size_t)r < limit;

    for (size_t i = 0; r >= 0 && i < ranges.size / sizeof(ItemRange) && has_space(builder, task_count); i++)
        r = add_command(builder, (ItemRange *)ranges.data + i, SIZE_MAX);
    return r;
}

int part_commands_build(const Part *part, const PartDefinition *definition, size_t task_count,
                        Commands *commands, PartCommands *ret) {
    _cleanup_(builder_clear) Builder builder = {
        .part = part,
        .template = &definition->template,
        .reader.db = store_get_loop_db(part->registry->context->store),
        .argument_limit = get_argument_limit(part, &definition->spec),
        .commands = commands,
        .result = ret,
    };
    int r = part->row.retry_states ? build_retry_commands(&builder, task_count)
                                   : build_new_commands(&builder, task_count);
    return r < 0 ? r : 0;
}
