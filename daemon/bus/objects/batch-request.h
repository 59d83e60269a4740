/* What the methods of Batch1 share. The functions return 0 or more, or a negative errno. */
#pragma once

#include "core/part.h"
#include "request.h"

/* The start of the struct of a pending call on a batch. */
typedef struct BatchRequest BatchRequest;
struct BatchRequest {
    Request request;
    uid_t owner;
    char *label;
    void (*destroy)(BatchRequest *request); /* optional: frees what the enclosing struct holds */

    StoreQuery query;
    QueryPermit permit;
    bool has_permit;
};

/* `size` is that of a struct that starts with a BatchRequest. The owner and label are those of the call's
 * path; returns 0, and leaves the label NULL, if that is not a batch's path. */
int batch_request_new(sd_bus_message *call, size_t size, Request **ret, Error *error);

/* Runs `run` on a reader thread once the peer has a permit, and then calls `on_read`. That first calls
 * batch_request_fail_if_needed(), and may post the event again. The permit lasts until the request is freed.
 */
void batch_request_start_query(BatchRequest *request, int (*run)(StoreQuery *query, Db *db),
                               void (*on_read)(LoopEvent *event));
void batch_request_release_permit(BatchRequest *request);

/* If the query has failed, sends its error, frees the request and returns true. */
bool batch_request_fail_if_needed(BatchRequest *request);

/* Sends a reply of about `bytes`, or an error if `r`, the result of building it, is negative. */
void batch_request_send(BatchRequest *request, sd_bus_message *reply, size_t bytes, int r);

/* One key of an a{sv} whose values go to a struct. A table ends with a NULL name. */
typedef struct DictionaryKey {
    const char *name, *signature;
    size_t offset;
    int (*read)(sd_bus_message *call, void *field, Error *error); /* NULL for a number or a bool */
} DictionaryKey;

int read_dictionary_keys(sd_bus_message *call, const DictionaryKey *keys, void *object, Error *error);

/* Appends a nulstr as an aay. */
int append_byte_strings(sd_bus_message *message, const Buffer *nulstr);
