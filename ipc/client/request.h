/* One operation, from its method call until its ExecutorReply is freed, and the memory of that reply. */
#pragma once

#include <sys/queue.h>
#include <systemd/sd-bus.h>

#include "executor-client.h"
#include "layout.h"
#include "local-command.h"

typedef struct Allocation Allocation;
typedef struct Request Request;

/* Fills in request->reply from `message`. Returns 0 or more, or a negative errno. */
typedef int ReplyReader(Request *request, sd_bus_message *message);

/* The classes of call that share a broker's limit on pending replies, highest priority first. */
typedef enum CallPriority {
    CALL_PRIORITY_TERMINATE, /* Cancel and Kill */
    CALL_PRIORITY_NORMAL,
    CALL_PRIORITY_WAIT, /* Wait and Await* */
    CALL_PRIORITY_COUNT,
} CallPriority;

struct Request {
    ExecutorReply reply;
    ExecutorCompletion completion;
    sd_bus_message *message; /* the call until it is sent; later the reply, into which `reply` points */
    Allocation *allocations;
    bool is_complete;

    /* Set by the operation. */
    ReplyReader *read;
    const Layout *layout;     /* the client's; valid only while `read` runs */
    void *reader_userdata;    /* for `read` */
    int setting;              /* the SettingId for read_setting() */
    const char *retention[2]; /* the executor and label of a RetainHistory */
    LocalCommand *command;    /* owned; for caller-runs */

    /* Set by the RequestQueue or the Batch that holds the request. */
    TAILQ_ENTRY(Request) link;
    struct RequestQueue *queue;
    sd_bus_slot *slot;
    uint64_t cookie;
    CallPriority priority;
    uint64_t sequence; /* increases with each deferred or batched request */
};

TAILQ_HEAD(RequestList, Request);

/* Returns NULL if out of memory. */
Request *request_new(void);
Request *request_free(Request *request);

/* These return memory that is freed with the request, or NULL if out of memory: zeroed bytes, a copy with a
 * NUL appended, and a NULL-terminated array of the strings in `nulstr`. */
void *request_allocate(Request *request, size_t size);
void *request_copy(Request *request, const void *data, size_t size);
char **request_copy_nulstr(Request *request, const char *nulstr, size_t size);

/* These fill in request->reply: from request->message, or with the negative errno `number`. */
void request_read_reply(Request *request);
void request_fail(Request *request, int number, const char *message);

/* Sets `is_complete`. If the request has a handler, calls that and frees the request. */
void request_complete(Request *request);

/* The negative errno for one of the service's error names. */
int error_number_from_bus_name(const char *name);
