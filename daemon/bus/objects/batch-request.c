#include "batch-request.h"

#include <string.h>

#include "bus/access/object-paths.h"
#include "wire/wire.h"

void batch_request_release_permit(BatchRequest *request) {
    if (TAKE(request->has_permit, false))
        query_queue_release_permit(&request->request.peer->queries);
}

static void destroy_batch_request(Request *base) {
    BatchRequest *request = (BatchRequest *)base;
    if (request->destroy)
        request->destroy(request);
    free(request->label);
    batch_request_release_permit(request);
}

int batch_request_new(sd_bus_message *call, size_t size, Request **ret, Error *error) {
    int r = request_new(call, size, ret, error);
    if (r < 0)
        return r;
    BatchRequest *request = (BatchRequest *)*ret;
    request->request.destroy = destroy_batch_request;
    request->owner = request->request.peer->account->uid;
    return batch_path_parse(sd_bus_message_get_path(call), &request->owner, &request->label);
}

static void on_permit_granted(QueryPermit *permit) {
    BatchRequest *request = CONTAINER_OF(permit, BatchRequest, permit);
    const Peer *peer = request->request.peer;
    Error error = {ERROR_FAILED, "The caller has disconnected."};
    request->has_permit = true;
    if (peer->is_disconnected ||
        store_submit_query(peer->manager->context.store, &request->query, &error) < 0)
        request_fail(&request->request, &error);
}

void batch_request_start_query(BatchRequest *request, int (*run)(StoreQuery *query, Db *db),
                               void (*on_read)(LoopEvent *event)) {
    request->query = (StoreQuery){.event.dispatch = on_read, .run = run};
    request->permit.on_granted = on_permit_granted;
    query_queue_request_permit(&request->request.peer->queries, &request->permit);
}

bool batch_request_fail_if_needed(BatchRequest *request) {
    if (request->query.error.kind == ERROR_NONE)
        return false;
    request_fail(&request->request, &request->query.error);
    return true;
}

void batch_request_send(BatchRequest *request, sd_bus_message *reply, size_t bytes, int r) {
    Error error;
    if (peer_announce_cost(request->request.peer, (MessageCost){bytes}, &error) < 0)
        request_fail(&request->request, &error);
    else
        request_send(&request->request, reply, r);
}

typedef struct DictionaryReader {
    const DictionaryKey *keys;
    char *object;
} DictionaryReader;

static int read_entry(sd_bus_message *call, const char *name, const char *signature, void *userdata,
                      Error *error) {
    const DictionaryReader *reader = userdata;
    const DictionaryKey *key = reader->keys;
    while (key->name && strcmp(key->name, name) != 0)
        key++;
    if (!key->name)
        return error_set(error, ERROR_INVALID_ARGS, "%s does not take the key '%.80s'.",
                         sd_bus_message_get_member(call), name);

    void *field = reader->object + key->offset;
    int r = wire_expect_type(name, signature, key->signature, error);
    if (r < 0 || key->read)
        return r < 0 ? r : key->read(call, field, error);
    if (signature[0] != 'b')
        return sd_bus_message_read_basic(call, signature[0], field);

    int flag = 0;
    r = sd_bus_message_read_basic(call, 'b', &flag);
    *(bool *)field = flag;
    return r;
}

int read_dictionary_keys(sd_bus_message *call, const DictionaryKey *keys, void *object, Error *error) {
    return wire_read_dictionary(call, read_entry, &(DictionaryReader){keys, object}, error);
}

int append_byte_strings(sd_bus_message *message, const Buffer *nulstr) {
    int r = sd_bus_message_open_container(message, 'a', "ay");
    for (const char *string = NULL; r >= 0 && (string = nulstr_next(nulstr, string));)
        r = sd_bus_message_append_array(message, 'y', string, strlen(string));
    return r < 0 ? r : sd_bus_message_close_container(message);
}
