#include <err.h>
#include <libgearman/gearman.h>
#include <stdlib.h>
#include <string.h>

#include "backend.h"

static gearman_client_st *client;
static const char *expected;
static size_t expected_size, reply_count;

static void check_result(gearman_return_t r) {
    if (gearman_failed(r))
        errx(EXIT_FAILURE, "%s", gearman_strerror(r));
}

static gearman_return_t on_reply(gearman_task_st *task) {
    if (gearman_task_data_size(task) != expected_size ||
        memcmp(gearman_task_data(task), expected, expected_size) != 0)
        errx(EXIT_FAILURE, "The reply differs from the request.");
    reply_count++;
    return GEARMAN_SUCCESS;
}

void backend_connect(const char *address) {
    client = gearman_client_create(NULL);
    if (!client)
        errx(EXIT_FAILURE, "Out of memory.");
    check_result(gearman_client_add_servers(client, address));
    gearman_client_add_options(client, GEARMAN_CLIENT_FREE_TASKS);
    gearman_client_set_complete_fn(client, on_reply);
}

/* libgearman runs tasks concurrently in batches. An empty unique key disables request coalescing. */
void backend_call(const char *request, size_t size, size_t count, size_t in_flight) {
    expected = request;
    expected_size = size;
    reply_count = 0;
    for (size_t sent = 1; sent <= count; sent++) {
        gearman_return_t r;
        gearman_client_add_task(client, NULL, NULL, "echo", "", request, size, &r);
        check_result(r);
        if (sent % in_flight == 0 || sent == count)
            check_result(gearman_client_run_tasks(client));
    }
    if (reply_count != count)
        errx(EXIT_FAILURE, "%zu of %zu calls were answered.", reply_count, count);
}
