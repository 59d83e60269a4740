/* executord-exec COMMAND...: unescapes its arguments and executes them. It runs behind a launcher that would
 * otherwise expand variables in them. */

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "basic/text.h"
#include "contract/task-state.h"
#include "runner/protocol/exec-escape.h"

int main(int argc, char **argv) {
    if (argc < 2) {
        fputs(EXEC_PROGRAM_NAME ": This program is for executord to start. Use executorctl.\n", stderr);
        return EXIT_OTHER_FAILURE;
    }
    for (int i = 1; i < argc; i++)
        exec_unescape_in_place(argv[i]);
    execvp(argv[1], argv + 1);

    int error = errno;
    char name[256];
    fprintf(stderr, "executord: Cannot run \"%s\": %s\n",
            text_escape(name, sizeof(name), argv[1], strlen(argv[1])), strerror(error));
    return error == ENOENT || error == ENOTDIR ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE;
}
