/* Pages of a batch's items, joined to their tasks or outcomes. */
#pragma once

#include "task-insert.h"
#include "task-row.h"

/* As ExecutorResultFilter. */
typedef struct ResultFilter {
    uint64_t part_id;
    unsigned states;
    uint64_t from_part_id, from_index;
    bool until_unfinished;
    bool by_sequence;
    uint64_t finished_after;
    uint32_t limit;
    bool with_output, per_task;
} ResultFilter;

/* The items of one task. */
typedef struct ChunkResult {
    uint64_t part_id; /* 0 for a plain task */
    ItemRange range;
    bool is_deleted;
    TaskRow task;         /* the numbers, and `result` */
    uint64_t first_index; /* of `items` */
    Buffer items;         /* packed */
} ChunkResult;

typedef struct ResultPage {
    Buffer chunks; /* of ChunkResult */
    size_t row_count, bytes;
    bool has_unfinished; /* only for an empty page: the part or batch has an unfinished task or item */
} ResultPage;

void result_page_clear(ResultPage *page);

static inline size_t result_page_get_chunk_count(const ResultPage *page) {
    return page->chunks.size / sizeof(ChunkResult);
}

static inline ChunkResult *result_page_get_chunk(const ResultPage *page, size_t index) {
    return (ChunkResult *)page->chunks.data + index;
}

/* Fills in the zeroed `page`. Returns 1, or 0 if there is no such batch or part. Not within a transaction. */
int store_list_results(Db *db, uid_t owner, const char *label, const ResultFilter *filter, ResultPage *page);
