#include "request.h"

#include <errno.h>
#include <stdalign.h>
#include <string.h>

#include "basic/cleanup.h"
#include "basic/text.h"
#include "contract/errors.h"

struct Allocation {
    Allocation *next;
    alignas(max_align_t) char data[];
};

void *request_allocate(Request *request, size_t size) {
    Allocation *allocation = calloc(1, sizeof(Allocation) + size);
    if (!allocation)
        return NULL;
    allocation->next = request->allocations;
    request->allocations = allocation;
    return allocation->data;
}

void *request_copy(Request *request, const void *data, size_t size) {
    void *copy = request_allocate(request, size + 1);
    return copy && size > 0 ? memcpy(copy, data, size) : copy;
}

char **request_copy_nulstr(Request *request, const char *nulstr, size_t size) {
    size_t count = 0;
    for (size_t i = 0; i < size; i += strlen(nulstr + i) + 1)
        count++;

    char **array = request_allocate(request, (count + 1) * sizeof(char *) + size);
    if (!array || count == 0)
        return array;
    char *string = memcpy(array + count + 1, nulstr, size);
    for (size_t i = 0; i < count; i++, string += strlen(string) + 1)
        array[i] = string;
    return array;
}

Request *request_new(void) {
    Request *request = malloc(sizeof(Request));
    if (request)
        *request = (Request){.reply = {.message = "", .code = -1, .fd = -1}};
    return request;
}

Request *request_free(Request *request) {
    if (!request)
        return NULL;
    while (request->allocations)
        free(TAKE(request->allocations, request->allocations->next));
    local_command_free(request->command);
    sd_bus_message_unref(request->message);
    free(request);
    return NULL;
}

ExecutorReply *executor_reply_free(ExecutorReply *reply) {
    if (reply)
        request_free(CONTAINER_OF(reply, Request, reply));
    return NULL;
}

void request_fail(Request *request, int number, const char *message) {
    char line[ERROR_MESSAGE_MAX];
    text_escape(line, sizeof(line), message, strlen(message));
    request->reply.error = number;
    request->reply.message = request_copy(request, line, strlen(line)) ?: "Out of memory.";
}

int error_number_from_bus_name(const char *name) {
    return error_get_result(error_kind_from_bus_name(name));
}

void request_read_reply(Request *request) {
    const sd_bus_error *error = sd_bus_message_get_error(request->message);
    if (error) {
        request_fail(request, error_number_from_bus_name(error->name), error->message ?: error->name);
        return;
    }

    int r = request->read ? request->read(request, request->message) : 0;
    if (r == -ENOMEM)
        request_fail(request, r, "Out of memory.");
    else if (r < 0)
        request_fail(request, -EIO,
                     "Cannot parse the reply: executord may be of another version. Restart it.");
}

void request_complete(Request *request) {
    request->is_complete = true;
    if (request->completion.handler) {
        request->completion.handler(&request->reply, request->completion.userdata);
        request_free(request);
    }
}
