/* Stores the input as the items of a part.
 *
 * One call is in flight at a time, and its items are kept until the reply. The part has a key and each item
 * an index, so a call whose reply was lost is simply made again. */
#include <errno.h>
#include <string.h>

#include "connection/reply.h"
#include "connection/service.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "map.h"

/* A short first call lets the first item start at once. */
#define FIRST_CALL_ITEMS 256
#define LENGTH_BYTES 8

char **index_arguments(const Buffer *nulstr) {
    Buffer pointers = {};
    const char *argument = NULL;
    do {
        argument = nulstr_next(nulstr, argument);
        check_oom(buffer_append(&pointers, (const void *)&argument, sizeof(argument)));
    } while (argument);
    return (char **)pointers.data;
}

static size_t count_call_items(const MapFeed *feed) {
    return feed->items.size / sizeof(ExecutorBytes);
}

uint64_t feed_count_unstored(const Map *map) {
    return map->source ? source_get_buffered_count(map->source) + count_call_items(&map->feed) : 0;
}

bool feed_is_flushed(const Map *map) {
    return !map->feed.is_in_flight && map->feed.items.size == 0;
}

void feed_continue_part(Map *map, const ExecutorPartInfo *part, uint64_t sequence_number) {
    if (part->input_complete)
        map->feed = (MapFeed){.key = part->id, .first_sequence_number = sequence_number, .is_complete = true};
    else
        map->feed = (MapFeed){.part = part->id, .item_count = part->item_count};
}

bool feed_has_part(const Map *map) {
    return map->feed.part != 0 || map->feed.first_sequence_number != 0;
}

/* The next call, even without items, shows that the input is not abandoned. */
void feed_handle_reconnection(Map *map) {
    map->feed.is_writer = false;
}

void feed_abort(Map *map, int status) {
    map->feed.has_failed = true;
    map_record_failure(map, status);
    totals_invalidate(map, true);
}

void feed_print_notes(Map *map) {
    for (char *note; (note = source_take_note(map->source)); free(note)) {
        output_prepare_message(map);
        print_message("%s", note);
    }
}

static bool is_enabled(const Map *map) {
    return map->source && !map->feed.has_failed && !map->resume.awaits_earlier_tasks;
}

/* A stopped map stores the rest of a file. A pipe may be endless, so it stores only what it has read. */
static bool should_read(const Map *map) {
    return !source_has_stopped(map->source) && (!map->loop.is_stopping || source_is_finite(map->source));
}

static bool needs_call(const Map *map) {
    const MapFeed *feed = &map->feed;
    if (feed->items.size > 0)
        return true;
    if (!feed_has_part(map))
        return !source_get_error(map->source);
    return !feed->is_complete && (source_is_done(map->source) || !feed->is_writer);
}

bool feed_is_ready(const Map *map) {
    return is_enabled(map) && !map->feed.is_in_flight && !resume_is_ready(map) &&
           (map->feed.error || source_get_buffered_count(map->source) > 0 || source_get_error(map->source) ||
            needs_call(map));
}

int feed_get_fd(const Map *map) {
    return is_enabled(map) && should_read(map) ? source_get_fd(map->source) : -1;
}

bool feed_is_finished(const Map *map) {
    if (map->feed.is_in_flight)
        return false;
    return !map->source || map->feed.has_failed ||
           (is_enabled(map) && !should_read(map) && !resume_is_ready(map) && !feed_is_ready(map));
}

static size_t measure_item(const Buffer *item) {
    size_t size = LENGTH_BYTES + item->size;
    for (const char *field = NULL; (field = nulstr_next(item, field));)
        size += LENGTH_BYTES;
    return size;
}

/* Moves items from the source to the next call, and drops those that the part has already. */
static int collect_items(Map *map) {
    MapFeed *feed = &map->feed;
    bool is_first = feed->part == 0 && source_get_items_per_task(map->source) == 1;
    size_t limit = is_first ? FIRST_CALL_ITEMS : EXECUTOR_CLIENT_APPEND_ITEMS;
    for (Buffer item; count_call_items(feed) < limit && source_peek(map->source, &(size_t){0}, &item);) {
        size_t size = measure_item(&item);
        bool is_empty = feed->items.size == 0, is_stored = false;
        if (!is_empty && feed->call_size + size > EXECUTOR_CLIENT_APPEND_BYTES)
            break;

        const char *outcome = NULL;
        int r = 0;
        if (journal_import_is_active(map) && journal_import_is_matched(map))
            break;
        if (journal_import_is_active(map))
            r = journal_import_match(map, &item, is_empty ? NULL : feed->outcome, &outcome);
        if (r == 0 && !is_empty && outcome != feed->outcome)
            break;
        if (r == 0 && map->resume.stored)
            r = stored_items_claim(map, &item, &is_stored);
        if (r != 0)
            return r;

        if (!is_stored) {
            check_oom(buffer_append(&feed->fields, item.data, item.size));
            check_oom(
                buffer_append(&feed->items, &(ExecutorBytes){.size = item.size}, sizeof(ExecutorBytes)));
            feed->call_size += size;
            feed->outcome = outcome;
        }
        source_consume(map->source, 1);
    }
    return 0;
}

static void record_stored(Map *map) {
    MapFeed *feed = &map->feed;
    feed->item_count += count_call_items(feed);
    feed->added_count += count_call_items(feed);
    if (feed->outcome && strcmp(feed->outcome, "succeeded") == 0)
        totals_exclude_successes(map, count_call_items(feed));
    feed->fields.size = feed->items.size = feed->call_size = 0;
    feed->outcome = NULL;
    feed->is_complete = feed->is_last_in_flight;
    feed->is_writer = true;
    results_expect_more(map);
}

static void on_appended(const ExecutorReply *reply, void *userdata) {
    Map *map = userdata;
    MapFeed *feed = &map->feed;
    feed->is_in_flight = false;
    if (reply->error == 0 && reply->count != feed->item_count + count_call_items(feed)) {
        feed->error = -EBUSY;
        feed->error_message =
            check_alloc(strdup("Another map is adding items to this batch. Resume it when that has ended."));
    } else if (reply->error == 0) {
        record_stored(map);
    } else if (!connection_was_lost(reply->error)) {
        feed->error = reply->error;
        feed->error_message = check_alloc(strdup(reply->message));
    }
}

static int create_part(Map *map, const ExecutorItems *items) {
    while (map->feed.key == 0)
        arc4random_buf(&map->feed.key, sizeof(map->feed.key));
    const Buffer *names = source_get_column_names(map->source);
    _cleanup_free_ char **template = index_arguments(source_get_template(map->source));
    _cleanup_free_ char **columns = names->size > 0 ? index_arguments(names) : NULL;
    ExecutorPartOptions part = {
        .command_template = template,
        .columns = columns,
        .items_per_task = (uint32_t)source_get_items_per_task(map->source) ?: EXECUTOR_ITEMS_AUTOMATIC,
        .key = map->feed.key,
        .retain = !map->options.resume,
        .first_sequence_number = map->feed.first_sequence_number,
    };
    _cleanup_reply_ ExecutorReply *reply = NULL;
    int r = executor_client_create_part(map->client, map->executor, &part, &map->task, items,
                                        executor_blocking(&reply));
    if (r != 0)
        return r;
    map->feed.part = reply->id;
    if (!map->options.resume)
        results_follow_part(map, reply->id);
    record_stored(map);
    return map->options.detach || map->options.resume ? results_retain(map) : 0;
}

static int send_items(Map *map) {
    MapFeed *feed = &map->feed;
    ExecutorBytes *list = (ExecutorBytes *)feed->items.data;
    for (size_t i = 0, offset = 0; i < count_call_items(feed); offset += list[i++].size)
        list[i].data = feed->fields.data + offset;
    feed->is_last_in_flight = source_is_done(map->source);
    ExecutorItems items = {list, count_call_items(feed), feed->item_count, feed->is_last_in_flight,
                           feed->outcome};

    int r = journal_import_delete_replaced(map);
    if (r != 0 || feed->part == 0)
        return r ?: create_part(map, &items);
    r = executor_client_append_items(map->client, map->task.label, feed->part, &items,
                                     executor_async(on_appended, map));
    feed->is_in_flight = r == 0;
    return r;
}

static int store_input(Map *map) {
    if (should_read(map)) {
        source_read(map->source);
        map_handle_signals(map);
        source_parse(map->source, map->loop.stop_reason == STOP_SIGNAL);
    }
    if (map->feed.is_in_flight || resume_is_ready(map) || (map->loop.stop_reason && !map->loop.is_stopping))
        return 0;
    if (map->feed.error) {
        output_prepare_message(map);
        return report_client_error(map->feed.error, map->feed.error_message);
    }

    /* The items before an invalid one are stored first. */
    int r = collect_items(map);
    feed_print_notes(map);
    if (r != 0 || needs_call(map))
        return r ?: send_items(map);
    if (!source_get_error(map->source) || source_get_buffered_count(map->source) > 0)
        return 0;
    output_prepare_message(map);
    return print_error("%s", source_get_error(map->source));
}

/* After an error other than a lost connection, the stored items still run to completion. */
int feed_advance(Map *map) {
    int r = is_enabled(map) ? store_input(map) : 0;
    if (r == 0 || connection_was_lost(r))
        return r;
    output_prepare_message(map);
    feed_abort(map, r > 0 ? r : report_client_error(r, executor_client_error(map->client)));
    return 0;
}
