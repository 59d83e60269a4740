/* usage: spawn-loop COUNT CONCURRENCY COMMAND...
 *
 * Runs COMMAND COUNT times, CONCURRENCY at a time, and does nothing else: the upper bound for any tool. */
#include <err.h>
#include <errno.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

static void reap_child(void) {
    int status;
    if (wait(&status) < 0 || status != 0)
        errx(EXIT_FAILURE, "COMMAND failed.");
}

int main(int argc, char **argv) {
    if (argc < 4)
        errx(EXIT_FAILURE, "Expected COUNT CONCURRENCY COMMAND...");
    long count = strtol(argv[1], NULL, 10), concurrency = strtol(argv[2], NULL, 10), running_count = 0;

    for (long i = 0; i < count; i++) {
        if (running_count < concurrency)
            running_count++;
        else
            reap_child();
        errno = posix_spawnp(NULL, argv[3], NULL, NULL, argv + 3, environ);
        if (errno != 0)
            err(EXIT_FAILURE, "Cannot run %s", argv[3]);
    }
    while (running_count-- > 0)
        reap_child();
    return EXIT_SUCCESS;
}
