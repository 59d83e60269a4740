/* executorctl exits when memory runs out, so its callers do not handle ENOMEM. */
#pragma once

_Noreturn void exit_out_of_memory(void);

/* Returns `pointer`, or exits if it is NULL. */
__attribute__((returns_nonnull)) static inline void *check_alloc(void *pointer) {
    if (!pointer)
        exit_out_of_memory();
    return pointer;
}

/* Exits if `r` is negative. For calls whose only error is ENOMEM. */
static inline void check_oom(int r) {
    if (r < 0)
        exit_out_of_memory();
}
