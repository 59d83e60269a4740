#include "batch-suspend-methods.h"

#include "batch-request.h"
#include "operations/part-suspension.h"

typedef struct SuspensionRequest {
    Request request;
    PartSuspension suspension;
} SuspensionRequest;

static void destroy_suspension_request(Request *request) {
    part_suspension_end(&((SuspensionRequest *)request)->suspension);
}

static void on_peer_disconnected(Waiter *waiter, const TaskOutcome *unused) {
    request_free(CONTAINER_OF(waiter, Request, disconnect_waiter));
}

static Request *find_suspension(Peer *peer, const Part *part) {
    Waiter *waiter;
    LIST_FOREACH(waiter, &peer->disconnect_waiters, link) {
        SuspensionRequest *request = CONTAINER_OF(waiter, SuspensionRequest, request.disconnect_waiter);
        if (waiter->wake == on_peer_disconnected && request->suspension.part == part)
            return &request->request;
    }
    return NULL;
}

static int suspend_part(Peer *peer, Part *part, Error *error) {
    if (peer->is_disconnected || find_suspension(peer, part))
        return 0;
    _cleanup_request_ Request *request = NULL;
    int r = request_new_tagged(peer, 0, sizeof(SuspensionRequest), &request, error);
    if (r < 0)
        return r;
    request->destroy = destroy_suspension_request;
    if (request_watch_caller(request, on_peer_disconnected) < 0 ||
        part_suspension_start(&((SuspensionRequest *)request)->suspension, part) < 0)
        return error_no_memory(error);
    TAKE_PTR(request);
    return 0;
}

int method_suspend_batch(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    Registry *registry = &((Manager *)manager)->registry;
    _cleanup_request_ Request *base = NULL;
    Error error = {};
    uint64_t part_id = 0;

    int r = sd_bus_message_read(call, "t", &part_id);
    if (r >= 0)
        r = batch_request_new(call, sizeof(BatchRequest), &base, &error);
    const BatchRequest *request = (BatchRequest *)base;
    if (r >= 0 && part_id != 0)
        r = part_find(registry, request->owner, request->label, part_id, &(Part *){NULL}, &error);
    if (r < 0)
        return method_make_result(r, &error, ret_error);

    BATCH_FOREACH_PART(part, registry, request->owner, request->label)
    if (r >= 0 && (part_id == 0 || part->row.id == part_id) && part_is_busy(part))
        r = suspend_part(base->peer, part, &error);
    if (r >= 0)
        request_reply(base, "");
    return request_make_result(r, &base, &error, ret_error);
}

int method_continue_batch(sd_bus_message *call, void *manager, sd_bus_error *ret_error) {
    _cleanup_request_ Request *base = NULL;
    Error error = {};
    int r = batch_request_new(call, sizeof(BatchRequest), &base, &error);
    if (r < 0)
        return method_make_result(r, &error, ret_error);

    const BatchRequest *request = (BatchRequest *)base;
    BATCH_FOREACH_PART(part, &((Manager *)manager)->registry, request->owner, request->label)
    request_free(find_suspension(base->peer, part));
    request_reply(base, "");
    return request_make_result(r, &base, &error, ret_error);
}
