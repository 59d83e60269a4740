/* Submits its arguments as a command, waits for it, and prints its output.
 *
 *     cc client-blocking.c $(pkg-config --cflags --libs executor-client) && ./a.out uname -a
 */
#include <executor-client.h>
#include <stdio.h>
#include <unistd.h>

static void print_file(int fd) {
    char chunk[4096];
    for (ssize_t size; (size = read(fd, chunk, sizeof(chunk))) > 0;)
        fwrite(chunk, 1, (size_t)size, stdout);
}

int main(int argc, char **argv) {
    ExecutorClient *client;
    if (executor_client_new(NULL, &client) < 0)
        return 125;

    ExecutorTaskOptions options = {.label = "example", .timeout_usec = 60 * 1000 * 1000};
    ExecutorReply *task = NULL, *result = NULL, *output = NULL;
    int r = executor_client_connect(client);
    if (r >= 0)
        r = executor_client_submit(client, "default", argv + 1, &options, executor_blocking(&task));
    if (r >= 0)
        r = executor_client_wait(client, task->id, EXECUTOR_CLIENT_FOREVER, executor_blocking(&result));
    if (r >= 0)
        r = executor_client_open_output(client, task->id, executor_blocking(&output));

    int status = r < 0 ? 125 : result->code;
    if (r < 0)
        fprintf(stderr, "%s\n", executor_client_error(client));
    else
        print_file(output->fd);

    executor_reply_free(output);
    executor_reply_free(result);
    executor_reply_free(task);
    executor_client_free(client);
    return status;
}
