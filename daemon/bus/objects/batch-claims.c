#include "batch-claims.h"

#include <string.h>

#include "request.h"

typedef struct Claim {
    Request request;
    RetentionEntry entry;
    Part *part; /* of a writer; else NULL */
    char label[];
} Claim;

static void destroy_claim(Request *request) {
    Claim *claim = (Claim *)request;
    history_release_batch(&request->peer->manager->history, &claim->entry);
    if (claim->part) {
        claim->part->connected_writer_count--;
        part_adjust_writer_count(claim->part, -1);
    }
    part_unref(claim->part);
}

static void on_peer_disconnected(Waiter *waiter, const TaskOutcome *unused) {
    request_free(CONTAINER_OF(waiter, Request, disconnect_waiter));
}

static Claim *find_claim(Peer *peer, uid_t owner, const char *label, const Part *part) {
    Waiter *waiter;
    LIST_FOREACH(waiter, &peer->disconnect_waiters, link) {
        if (waiter->wake != on_peer_disconnected)
            continue;
        Claim *claim = CONTAINER_OF(waiter, Claim, request.disconnect_waiter);
        if (claim->part == part && claim->entry.owner == owner && strcmp(claim->label, label) == 0)
            return claim;
    }
    return NULL;
}

static int add_claim(Peer *peer, RetentionEntry entry, Part *part, Error *error) {
    if (peer->is_disconnected)
        return 0;
    _cleanup_request_ Request *request = NULL;
    int r = request_new_tagged(peer, 0, sizeof(Claim) + strlen(entry.label) + 1, &request, error);
    if (r < 0)
        return r;
    if (request_watch_caller(request, on_peer_disconnected) < 0)
        return error_no_memory(error);

    Claim *claim = (Claim *)TAKE_PTR(request);
    claim->request.destroy = destroy_claim;
    claim->entry = entry;
    claim->entry.label = memcpy(claim->label, entry.label, strlen(entry.label) + 1);
    retention_index_add(&peer->manager->history.retentions, &claim->entry);
    if (part) {
        claim->part = part_ref(part);
        part->connected_writer_count++;
        part_adjust_writer_count(part, 1);
    }
    return 0;
}

int batch_claim_results(Peer *peer, uid_t owner, const char *label, uint64_t finished_after,
                        uint64_t after_id, Error *error) {
    RetentionEntry entry = {RETENTION_ALL_EXECUTORS, label, owner, .finished_after = finished_after,
                            .after_id = after_id};
    Claim *claim = find_claim(peer, owner, label, NULL);
    if (!claim)
        return add_claim(peer, entry, NULL, error);
    retention_index_move(&peer->manager->history.retentions, &claim->entry, finished_after, after_id);
    return 0;
}

int batch_claim_writer(Peer *peer, Part *part, Error *error) {
    RetentionEntry entry = {RETENTION_ALL_EXECUTORS, part->label, part->owner->uid, .after_id = UINT64_MAX};
    return find_claim(peer, entry.owner, part->label, part) ? 0 : add_claim(peer, entry, part, error);
}

int batch_check_writer(Peer *peer, const Part *part, Error *error) {
    if (part->connected_writer_count == 0 || find_claim(peer, part->owner->uid, part->label, part))
        return 0;
    return error_set(error, ERROR_BUSY, "Another client is still adding items to the batch '%s'.",
                     part->label);
}

void batch_release_writer(Peer *peer, const Part *part) {
    Claim *claim = find_claim(peer, part->owner->uid, part->label, part);
    if (claim)
        request_free(&claim->request);
}
