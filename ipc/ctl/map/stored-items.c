/* Matches the input of --resume against the items that the earlier run has stored.
 *
 * The same input is compared page by page, in bounded memory. At the first difference, the remaining items
 * are loaded as sorted hashes, so that lines may also be reordered, inserted or removed. */
#include <inttypes.h>
#include <string.h>

#include "basic/strv.h"
#include "connection/reply.h"
#include "format/allocation.h"
#include "format/messages.h"
#include "map.h"

#define PAGE_ITEMS 5000

typedef struct HashedItem {
    uint64_t hash;
    uint64_t count; /* of the items with this hash that have not been claimed */
} HashedItem;

/* The items of a part that are neither claimed nor hashed. */
typedef struct ItemRange {
    uint64_t part, next_index, end_index;
} ItemRange;

struct StoredItems {
    Buffer ranges; /* of ItemRange, none empty; the next one is last */
    uint64_t unclaimed_count;
    ExecutorReply *page;
    Buffer hashes; /* of HashedItem */
    bool has_difference, is_sorted;
};

void stored_items_prepend(StoredItems **stored, const ExecutorPartInfo *part) {
    if (part->item_count == 0)
        return;
    *stored = *stored ?: check_alloc(calloc(1, sizeof(StoredItems)));
    check_oom(
        buffer_append(&(*stored)->ranges, &(ItemRange){part->id, 0, part->item_count}, sizeof(ItemRange)));
    (*stored)->unclaimed_count += part->item_count;
}

StoredItems *stored_items_free(StoredItems *stored) {
    if (stored) {
        executor_reply_free(stored->page);
        buffer_clear(&stored->ranges);
        buffer_clear(&stored->hashes);
    }
    free(stored);
    return NULL;
}

/* FNV-1a */
uint64_t hash_bytes(uint64_t hash, const char *data, size_t size) {
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (unsigned char)data[i]) * UINT64_C(0x100000001b3);
    return hash;
}

uint64_t hash_strv(uint64_t hash, char *const *strv) {
    STRV_FOREACH(string, strv)
        hash = hash_bytes(hash, *string, strlen(*string) + 1);
    return hash;
}

static int compare_hashes(const void *a, const void *b) {
    return COMPARE(((const HashedItem *)a)->hash, ((const HashedItem *)b)->hash);
}

static ItemRange *get_next_range(const StoredItems *stored) {
    return (ItemRange *)(stored->ranges.data + stored->ranges.size) - 1;
}

static void skip_item(StoredItems *stored) {
    ItemRange *range = get_next_range(stored);
    if (++range->next_index < range->end_index)
        return;
    stored->ranges.size -= sizeof(ItemRange);
    stored->page = executor_reply_free(stored->page);
}

static int hash_next_item(Map *map, StoredItems *stored, uint64_t *ret) {
    const ItemRange *range = get_next_range(stored);
    if (!stored->page || range->next_index - stored->page->results->index >= stored->page->count) {
        ExecutorResultFilter filter = {
            .part = range->part, .from_index = range->next_index, .limit = PAGE_ITEMS};
        stored->page = executor_reply_free(stored->page);
        int r = executor_client_list_results(map->client, map->task.label, &filter,
                                             executor_blocking(&stored->page));
        if (r != 0)
            return r;
        if (stored->page->count == 0 || stored->page->results->index != range->next_index)
            return print_error("Part %" PRIu64 " of the batch lacks the index %" PRIu64 ".", range->part,
                               range->next_index);
    }
    *ret =
        hash_strv(HASH_BASIS, stored->page->results[range->next_index - stored->page->results->index].fields);
    return 0;
}

static int load_hashes(Map *map, StoredItems *stored) {
    for (; stored->ranges.size > 0; skip_item(stored)) {
        HashedItem item = {.count = 1};
        int r = hash_next_item(map, stored, &item.hash);
        if (r != 0)
            return r;
        check_oom(buffer_append(&stored->hashes, &item, sizeof(item)));
    }

    HashedItem *items = (HashedItem *)stored->hashes.data;
    size_t count = stored->hashes.size / sizeof(*items), last = 0;
    qsort(items, count, sizeof(*items), compare_hashes);
    for (size_t i = 1; i < count; i++)
        if (items[i].hash == items[last].hash)
            items[last].count++;
        else
            items[++last] = items[i];
    stored->hashes.size = (last + 1) * sizeof(*items);
    stored->is_sorted = true;
    return 0;
}

static int claim_in_order(Map *map, StoredItems *stored, uint64_t hash) {
    uint64_t expected;
    int r = hash_next_item(map, stored, &expected);
    if (r != 0)
        return r;
    if (hash != expected && map_uses_sequence_number(map))
        return print_error("Item %" PRIu64
                           " of the input had another {#} in the earlier run; give the same input.",
                           source_get_consumed_count(map->source) + 1);
    stored->has_difference = hash != expected;
    if (hash == expected)
        skip_item(stored);
    return 0;
}

int stored_items_claim(Map *map, const Buffer *item, bool *ret) {
    StoredItems *stored = map->resume.stored;
    HashedItem key = {hash_bytes(HASH_BASIS, item->data, item->size)};
    int r = stored->has_difference ? 0 : claim_in_order(map, stored, key.hash);
    if (r == 0 && stored->has_difference && !stored->is_sorted)
        r = load_hashes(map, stored);
    if (r != 0)
        return r;

    if (stored->has_difference) {
        HashedItem *found = bsearch(&key, stored->hashes.data, stored->hashes.size / sizeof(key), sizeof(key),
                                    compare_hashes);
        *ret = found && found->count > 0;
        if (!*ret)
            return 0;
        found->count--;
    }
    *ret = true;
    if (--stored->unclaimed_count == 0)
        map->resume.stored = stored_items_free(stored);
    return 0;
}
