/* Subscribes, retains the label "kept", and prints each event on a line. After losing the connection, it
 * waits for a line of input before it connects again. test_client_restart.py runs it. */
#include <executor-client.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

static void on_finished(uint64_t id, const char *executor, ExecutorTaskState state, int code,
                        void *userdata) {
    printf("%" PRIu64 " %s %s %d\n", id, executor, executor_task_state_name(state), code);
}

static void process_until_disconnected(ExecutorClient *client) {
    puts("connected");
    do {
        struct pollfd event = {executor_client_get_fd(client), executor_client_get_events(client)};
        poll(&event, 1, executor_client_get_timeout(client));
    } while (executor_client_process(client) >= 0);
    puts("disconnected");
}

int main(void) {
    ExecutorClient *client;
    setlinebuf(stdout);
    if (executor_client_new(NULL, &client) < 0)
        return 1;

    int r = executor_client_connect(client)
                ?: executor_client_retain_history(client, NULL, "kept", executor_blocking(NULL))
                ?: executor_client_subscribe(client, on_finished, NULL, executor_blocking(NULL));
    for (; r >= 0; r = executor_client_reconnect(client, EXECUTOR_CLIENT_FOREVER)) {
        process_until_disconnected(client);
        if (getchar() == EOF)
            break;
    }
    if (r < 0)
        puts(executor_client_error(client));
    executor_client_free(client);
    return r < 0;
}
