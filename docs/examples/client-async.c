/* Runs each argument as a shell command, concurrently, and reports each as it ends.
 *
 *     cc client-async.c $(pkg-config --cflags --libs executor-client) && ./a.out 'sleep 1' 'exit 3'
 */
#include <executor-client.h>
#include <poll.h>
#include <stdio.h>

static int failures;

static void on_ended(const ExecutorReply *reply, void *userdata) {
    const char *line = userdata;
    if (reply->error < 0)
        printf("%s: %s\n", line, reply->message);
    else
        printf("%s: %s, %d\n", line, executor_task_state_name(reply->state), reply->code);
    failures += reply->error < 0 || reply->code != 0;
}

int main(int argc, char **argv) {
    ExecutorClient *client;
    if (executor_client_new(NULL, &client) < 0)
        return 125;

    int r = executor_client_connect(client);
    for (int i = 1; r >= 0 && i < argc; i++) {
        char *command[] = {"sh", "-c", argv[i], NULL};
        r = executor_client_run(client, "default", command, NULL, executor_async(on_ended, argv[i]));
    }

    /* A real program polls its other descriptors here too. */
    while (r >= 0 && executor_client_in_flight(client) > 0) {
        struct pollfd event = {.fd = executor_client_get_fd(client),
                               .events = executor_client_get_events(client)};
        poll(&event, 1, executor_client_get_timeout(client));
        r = executor_client_process(client);
    }

    if (r < 0)
        fprintf(stderr, "%s\n", executor_client_error(client));
    executor_client_free(client);
    return r < 0 ? 125 : failures > 0;
}
