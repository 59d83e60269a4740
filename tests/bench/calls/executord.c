#include <err.h>
#include <executor-client.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"

static ExecutorClient *client;

static void check_result(int r) {
    if (r < 0)
        errx(EXIT_FAILURE, "%s", client ? executor_client_error(client) : "Out of memory.");
}

void backend_connect(const char *address) {
    check_result(executor_client_new(&(ExecutorClientOptions){.address = address}, &client));
    check_result(executor_client_connect(client));
}

static void on_reply(const ExecutorReply *reply, void *userdata) {
    const ExecutorBytes *request = userdata;
    if (reply->error < 0)
        errx(EXIT_FAILURE, "%s", reply->message);
    if (reply->bytes.size != request->size || memcmp(reply->bytes.data, request->data, request->size) != 0)
        errx(EXIT_FAILURE, "The reply differs from the request.");
}

void backend_call(const char *request, size_t size, size_t count, size_t in_flight) {
    ExecutorBytes expected = {request, size};
    for (size_t i = 0; i < count; i++) {
        check_result(CALL(client, "echo", request, size, NULL, executor_async(on_reply, &expected)));
        check_result(executor_client_drain(client, in_flight - 1));
    }
    check_result(executor_client_drain(client, 0));
}
