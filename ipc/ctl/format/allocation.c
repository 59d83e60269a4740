#include "allocation.h"

#include <stdio.h>
#include <unistd.h>

#include "contract/task-state.h"

void exit_out_of_memory(void) {
    fflush(stdout);
    fputs("executorctl: Out of memory.\n", stderr); /* print_message() would allocate. */
    _exit(EXIT_OTHER_FAILURE);
}
