#include "source.h"

#include <inttypes.h>
#include <poll.h>
#include <string.h>
#include <sys/param.h>

#include "basic/cleanup.h"
#include "basic/strv.h"
#include "compile.h"
#include "contract/names.h"
#include "contract/template.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "options/compatibility-hints.h"
#include "options/task-options.h"
#include "reader.h"

#define QUEUE_BYTES READ_AHEAD_BYTES

/* The items of one command of -n may exceed QUEUE_BYTES, up to this. */
#define GROUP_BYTES_MAX (8 * NULSTR_BYTES_MAX)

/* For each source that is held in memory. */
#define STORED_BYTES_MAX (256U << 20)

typedef struct RecordHeader {
    uint64_t line_number;
    size_t size;
} RecordHeader;

/* One factor of the product, or one member of a factor of linked sources. */
typedef struct List {
    Reader reader;
    bool is_linked;   /* to the list before it */
    bool is_streamed; /* then its current record is the reader's */
    bool has_record;  /* streamed: the reader's record is not used up */
    Buffer records;   /* otherwise: each a RecordHeader and its fields */
    size_t record_count, offset;
    size_t factor_size, position; /* for the first list of a stored factor */
} List;

struct Source {
    const SourceOptions *options;
    char **command;
    Buffer template, column_names;
    List *lists;
    size_t list_count, streamed_count;

    Buffer item;
    Buffer queue; /* each item is its size, a uint32_t, and its fields */
    size_t queue_start, buffered_count;
    uint64_t consumed_count;
    bool has_ended, is_truncated;
    Error error;
    Buffer note;
};

Source *source_free(Source *source) {
    if (!source)
        return NULL;
    for (size_t i = 0; i < source->list_count; i++) {
        reader_clear(&source->lists[i].reader);
        buffer_clear(&source->lists[i].records);
    }
    Buffer *buffers[] = {&source->template, &source->column_names, &source->item, &source->queue,
                         &source->note};
    for (size_t i = 0; i < ELEMENTSOF(buffers); i++)
        buffer_clear(buffers[i]);
    free(source->lists);
    strv_free(source->command);
    free(source);
    return NULL;
}
DEFINE_CLEANUP(Source *, source_free)

/* The product */

static Buffer get_current_record(const List *list, uint64_t *ret_line_number) {
    if (list->is_streamed) {
        *ret_line_number = list->reader.line_number;
        return list->reader.record;
    }
    RecordHeader header;
    memcpy(&header, list->records.data + list->offset, sizeof(header));
    *ret_line_number = header.line_number;
    return (Buffer){list->records.data + list->offset + sizeof(header), header.size};
}

/* Moves to the next record, or from the last to the first. */
static void advance_list(List *list) {
    list->offset += sizeof(RecordHeader) + get_current_record(list, &(uint64_t){0}).size;
    list->offset %= list->records.size;
}

/* Moves to the next combination, the last factor varying fastest. */
static void advance_product(Source *source) {
    size_t end = source->list_count;
    for (size_t first = end; first-- > source->streamed_count;) {
        List *factor = &source->lists[first];
        if (factor->is_linked)
            continue;
        factor->position = (factor->position + 1) % factor->factor_size;
        for (List *list = factor; list < source->lists + end; list++)
            if (factor->position > 0)
                advance_list(list);
            else
                list->offset = 0;
        if (factor->position > 0)
            return;
        end = first;
    }
    source->has_ended = source->streamed_count == 0;
    for (size_t i = 0; i < source->streamed_count; i++)
        source->lists[i].has_record = false;
}

static void note_unpaired_items(Source *source, const List *list) {
    if (source->note.size == 0)
        check_oom(buffer_printf(
            &source->note, "Note: %s has more items than a source that it is linked to. Those do not run.",
            list->reader.name));
}

/* Returns whether every streamed list has a record. */
static bool load_streamed_records(Source *source) {
    bool is_waiting = false, has_ended = false;
    const List *longer_list = NULL;
    for (List *list = source->lists; list < source->lists + source->streamed_count; list++) {
        ReadResult result =
            list->has_record ? READ_RECORD : reader_read_record(&list->reader, &source->error);
        if (result == READ_ERROR)
            return false;
        list->has_record = result == READ_RECORD;
        longer_list = list->has_record ? list : longer_list;
        is_waiting |= result == READ_WOULD_BLOCK;
        has_ended |= result == READ_END;
    }
    source->has_ended = has_ended && (longer_list || !is_waiting);
    if (has_ended && longer_list)
        note_unpaired_items(source, longer_list);
    return !is_waiting && !has_ended;
}

/* Adds the item's number and locations to the error of template_check_item(). */
static void locate_error(Source *source) {
    _cleanup_(buffer_clear) Buffer locations = {};
    for (const List *list = source->lists; list < source->lists + source->list_count; list++) {
        uint64_t line_number;
        get_current_record(list, &line_number);
        check_oom(buffer_printf(&locations, "%s", list == source->lists ? "" : ", "));
        reader_format_location(&list->reader, line_number, &locations);
    }
    const char *predicate = source->error.message + strlen(TEMPLATE_ITEM_SUBJECT);
    error_format(&source->error, source->error.kind, "Item %" PRIu64 " of the input %.*s (%s).",
                 source->consumed_count + source->buffered_count + 1, (int)strlen(predicate) - 1, predicate,
                 locations.data);
}

static void queue_current_item(Source *source) {
    Buffer *item = &source->item;
    item->size = 0;
    for (size_t i = 0; i < source->list_count; i++) {
        Buffer record = get_current_record(&source->lists[i], &(uint64_t){0});
        check_oom(buffer_append(item, record.data, record.size));
    }
    if (template_check_item(&source->template, item, &source->error) < 0) {
        locate_error(source);
        return;
    }
    check_oom(buffer_append(&source->queue, &(uint32_t){(uint32_t)item->size}, sizeof(uint32_t)));
    check_oom(buffer_append(&source->queue, item->data, item->size));
    source->buffered_count++;
    advance_product(source);
}

static size_t get_queued_size(const Source *source) {
    return source->queue.size - source->queue_start;
}

static bool lacks_items(const Source *source) {
    return source->buffered_count < MAX(source_get_items_per_task(source), 1);
}

static void fill_queue(Source *source) {
    if (source->queue_start > get_queued_size(source)) {
        source->queue.size = get_queued_size(source);
        memmove(source->queue.data, source->queue.data + TAKE(source->queue_start, 0), source->queue.size);
    }
    while (!source_has_stopped(source) && load_streamed_records(source) &&
           (get_queued_size(source) < QUEUE_BYTES || lacks_items(source))) {
        if (get_queued_size(source) < GROUP_BYTES_MAX)
            queue_current_item(source);
        else
            error_format(&source->error, ERROR_INVALID_ARGS,
                         "The %zu items of one command, from item %" PRIu64 ", exceed %u MiB. Lower -n.",
                         source_get_items_per_task(source), source->consumed_count + 1,
                         GROUP_BYTES_MAX >> 20);
    }
}

/* Opening */

static bool is_list_mark(const char *argument) {
    if (strncmp(argument, ":::", 3) != 0)
        return false;
    argument += argument[3] == ':' ? 4 : 3;
    return !*argument || strcmp(argument, "+") == 0;
}

static size_t count_until_mark(char *const *arguments) {
    size_t count = 0;
    while (arguments[count] && !is_list_mark(arguments[count]))
        count++;
    return count;
}

static Reader *add_list(Source *source, bool is_linked) {
    List *list = &source->lists[source->list_count];
    list->is_linked = source->list_count++ > 0 && (is_linked || source->options->link);
    return &list->reader;
}

static int add_file(Source *source, const char *path, bool is_linked) {
    for (size_t i = 0; i < source->list_count; i++)
        if (strcmp(path, "-") == 0 && source->lists[i].reader.input.fd == STDIN_FILENO)
            return print_usage_error("Standard input (-) can be only one of the sources.");
    return reader_open_file(add_list(source, is_linked), source->options, path);
}

/* `arguments` starts with a mark, or is empty. */
static int open_lists(Source *source, char *const *arguments) {
    source->lists =
        check_alloc(calloc(strv_length(source->options->files) + strv_length(arguments) + 1, sizeof(List)));
    int r = 0;
    STRV_FOREACH(path, source->options->files)
        r = r ?: add_file(source, *path, false);
    while (r == 0 && *arguments) {
        const char *mark = *arguments++;
        size_t count = count_until_mark(arguments), number = source->list_count + 1;
        bool is_linked = strchr(mark, '+');
        if (is_linked && source->list_count == 0)
            return print_usage_error("%s links a source to the one before it, but there is none.", mark);
        if (mark[3] != ':')
            reader_open_arguments(add_list(source, is_linked), source->options, arguments, count, number);
        else if (count == 0)
            return print_usage_error("%s needs a file, or - for standard input.", mark);
        for (size_t i = 0; mark[3] == ':' && i < count; i++)
            r = r ?: add_file(source, arguments[i], is_linked);
        arguments += count;
    }
    return r ?: source->list_count == 0 ? add_file(source, "-", false) : 0;
}

static ReadResult wait_for_record(Reader *reader, Error *error) {
    ReadResult result;
    while ((result = reader_read_record(reader, error)) == READ_WOULD_BLOCK) {
        poll(&(struct pollfd){.fd = reader->input.fd, .events = POLLIN}, 1, -1);
        if (!reader_fill(reader, error))
            return READ_ERROR;
    }
    return result;
}

static int store_records(List *list) {
    Reader *reader = &list->reader;
    Error error = {};
    ReadResult result;
    while ((result = wait_for_record(reader, &error)) == READ_RECORD) {
        RecordHeader header = {reader->line_number, reader->record.size};
        check_oom(buffer_append(&list->records, &header, sizeof(header)));
        check_oom(buffer_append(&list->records, reader->record.data, reader->record.size));
        list->record_count++;
        if (list->records.size > STORED_BYTES_MAX)
            return print_error("The items of %s need more than %u MiB of memory. Only the first source is "
                               "streamed, and not with --link.",
                               reader->name, STORED_BYTES_MAX >> 20);
    }
    return result == READ_ERROR ? print_error("%s", error.message) : 0;
}

static int read_first_record(List *list) {
    Error error = {};
    ReadResult result = wait_for_record(&list->reader, &error);
    list->has_record = result == READ_RECORD;
    return result == READ_ERROR ? print_error("%s", error.message) : 0;
}

/* Linked sources end with the shortest. With --link they end with the longest. */
static void size_factors(Source *source) {
    List *factor = NULL;
    for (List *list = source->lists + source->streamed_count; list < source->lists + source->list_count;
         list++) {
        if (!factor || !list->is_linked) {
            factor = list;
            factor->factor_size = list->record_count;
        } else if (source->options->link) {
            factor->factor_size = MAX(factor->factor_size, list->record_count);
        } else if (list->record_count != factor->factor_size) {
            note_unpaired_items(source, list->record_count > factor->factor_size ? list : factor);
            factor->factor_size = MIN(factor->factor_size, list->record_count);
        }
    }
}

static int load_lists(Source *source) {
    bool has_several = source->list_count > 1;
    for (List *list = source->lists; list < source->lists + source->list_count; list++) {
        list->is_streamed = !(source->options->link && has_several) &&
                            (list == source->lists || (list->is_linked && list[-1].is_streamed));
        source->streamed_count += list->is_streamed;

        /* A short row would shift the fields that follow it. */
        list->reader.needs_equal_rows |= has_several || source_get_items_per_task(source) > 1;
        int r = !list->is_streamed                            ? store_records(list)
                : has_several || source->options->has_columns ? read_first_record(list)
                                                              : 0;
        if (r != 0)
            return r;
        if (has_several && !list->has_record && list->record_count == 0)
            return print_error("There are no items in %s, so the sources have no combination.",
                               list->reader.name);
    }
    size_factors(source);
    return 0;
}

static int compile_command(Source *source) {
    const SourceOptions *options = source->options;
    _cleanup_(buffer_clear) Buffer location = {};
    size_t field_count = 0;
    for (const List *list = source->lists; list < source->lists + source->list_count; list++) {
        const Reader *reader = &list->reader;
        field_count += options->has_columns ? reader->field_count : 1;
        check_oom(buffer_append(&source->column_names, reader->header.data, reader->header.size));
        if (!options->has_columns || reader->field_count == 0)
            continue;
        check_oom(buffer_printf(&location, "%s", location.size > 0 ? ", " : ""));
        reader_format_location(reader, reader->first_line_number, &location);
    }
    ItemLayout layout = {
        .item_placeholder = options->item_placeholder,
        .column_names = &source->column_names,
        .field_count = field_count ?: SIZE_MAX,
        .has_ragged_rows = options->has_columns && !source->lists->reader.needs_equal_rows,
        .items_per_command = options->items_per_command,
        .repeats_arguments = options->repeats_arguments,
        .first_location = location.data,
    };
    return compile_template(source->command, &layout, &source->template);
}

static int prepare_command(Source *source) {
    const SourceOptions *options = source->options;
    if (options->quote && task_options_get_shell())
        return print_usage_error("-q passes the arguments unchanged, so it cannot be combined with --shell.");
    if (!options->quote && is_shell_line(source->command[0]))
        task_options_imply_shell();
    return check_map_command(source->command, options->quote || task_options_get_shell());
}

int source_new(char **arguments, Source **ret) {
    _cleanup_(source_freep) Source *source = check_alloc(calloc(1, sizeof(Source)));
    int r = source_options_resolve(&source->options);
    if (r != 0)
        return r;
    size_t count = count_until_mark(arguments);
    source->command = check_alloc(calloc(count + 1, sizeof(char *)));
    for (size_t i = 0; i < count; i++)
        source->command[i] = check_alloc(strdup(arguments[i]));

    source->has_ended = count == 0;
    if (count > 0)
        r = prepare_command(source) ?: open_lists(source, arguments + count) ?: load_lists(source) ?: compile_command(source);
    else if (*arguments || source->options->first_name)
        r = print_usage_error(
            "Give a command: %s%s applies to COMMAND and its input. `map sh -c` runs each item "
            "as a command.",
            *arguments ? "" : "--", *arguments ?: source->options->first_name);
    if (r != 0)
        return r;
    fill_queue(source);
    *ret = TAKE_PTR(source);
    return 0;
}

/* Reading */

char *const *source_get_command(const Source *source) {
    return source->command;
}

const Buffer *source_get_template(const Source *source) {
    return source->template.size > 0 ? &source->template : NULL;
}

const Buffer *source_get_column_names(const Source *source) {
    return &source->column_names;
}

size_t source_get_items_per_task(const Source *source) {
    size_t count = source->options->items_per_command;
    return count == SIZE_MAX ? ITEMS_PER_TASK_AUTOMATIC : MAX(count, 1);
}

int source_get_fd(const Source *source) {
    for (size_t i = 0; i < source->streamed_count && !source_has_stopped(source); i++)
        if (!source->lists[i].has_record && input_has_capacity(&source->lists[i].reader.input))
            return source->lists[i].reader.input.fd;
    return -1;
}

void source_read(Source *source) {
    for (size_t i = 0; i < source->streamed_count && !source_has_stopped(source); i++)
        if (!source->lists[i].has_record)
            reader_fill(&source->lists[i].reader, &source->error);
}

void source_parse(Source *source, bool is_interrupted) {
    for (size_t i = 0; is_interrupted && i < source->streamed_count && !source_has_stopped(source); i++) {
        Input *input = &source->lists[i].reader.input;
        input->is_truncated = input->has_ended && input->fd >= 0 && !input_is_file(input);
        source->is_truncated |= input->is_truncated;
    }
    fill_queue(source);
}

bool source_peek(const Source *source, size_t *offset, Buffer *ret) {
    if (*offset == get_queued_size(source))
        return false;
    char *entry = source->queue.data + source->queue_start + *offset;
    uint32_t size;
    memcpy(&size, entry, sizeof(size));
    *ret = (Buffer){entry + sizeof(size), size};
    *offset += sizeof(size) + size;
    return true;
}

void source_consume(Source *source, size_t item_count) {
    size_t offset = 0;
    for (; item_count > 0 && source_peek(source, &offset, &(Buffer){}); item_count--) {
        source->buffered_count--;
        source->consumed_count++;
    }
    source->queue_start += offset;
    if (lacks_items(source))
        fill_queue(source);
}

size_t source_get_buffered_count(const Source *source) {
    return source->buffered_count;
}

uint64_t source_get_consumed_count(const Source *source) {
    return source->consumed_count;
}

bool source_has_stopped(const Source *source) {
    return source->has_ended || source_get_error(source);
}

bool source_has_ended(const Source *source) {
    return source->has_ended && !source->is_truncated && !source_get_error(source);
}

bool source_is_done(const Source *source) {
    return source_has_ended(source) && source->buffered_count == 0;
}

const char *source_get_error(const Source *source) {
    return source->error.kind != ERROR_NONE ? source->error.message : NULL;
}

char *source_take_note(Source *source) {
    for (size_t i = 0; i < source->list_count; i++)
        if (source->lists[i].reader.note.data)
            return TAKE(source->lists[i].reader.note, (Buffer){}).data;
    return TAKE(source->note, (Buffer){}).data;
}

bool source_is_finite(const Source *source) {
    for (size_t i = 0; i < source->streamed_count; i++)
        if (!source->lists[i].reader.arguments && !input_is_file(&source->lists[i].reader.input))
            return false;
    return true;
}

bool source_has_non_unix_format(const Source *source) {
    return source->streamed_count > 0 && source->lists->reader.input.has_non_unix_format;
}
