/* A warm worker that answers each request with the same bytes.
 *
 *     cc worker.c -o worker
 *     executorctl create echo WorkerCommand="$PWD/worker"
 *     executorctl call -e echo hello
 */
#include <stdio.h>
#include <stdlib.h>

#define CHANNEL 3

int main(void) {
    static char request[16 << 20]; /* the largest there is; only the pages that are used take memory */
    FILE *requests = fdopen(CHANNEL, "r"), *replies = fdopen(CHANNEL, "w");
    if (!requests || !replies) {
        perror("Descriptor 3");
        return EXIT_FAILURE;
    }

    for (char header[32]; fgets(header, sizeof(header), requests);) {
        size_t length = strtoul(header, NULL, 10);
        if (length > sizeof(request) || fread(request, 1, length, requests) != length)
            return EXIT_FAILURE;

        fprintf(replies, "0 %zu\n", length);
        fwrite(request, 1, length, replies);
        if (fflush(replies) != 0)
            return EXIT_FAILURE;
    }
    return EXIT_SUCCESS;
}
