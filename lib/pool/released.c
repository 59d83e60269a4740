/* The symbols of 0.2.0 that take a struct but no layout. They stand for the sizes of that release. In the
 * header their names are inline functions, hence the assembler names. */
#include "layout.h"

#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)NULL)->member))

static const size_t released_layout[] = {
    [LAYOUT_CONFIG] = SIZE_THROUGH(ExecutorConfig, on_change),
    [LAYOUT_QUEUE] = SIZE_THROUGH(ExecutorQueue, victim),
    [LAYOUT_STATS] = SIZE_THROUGH(ExecutorStats, rejected_count),
    [LAYOUT_WORK] = SIZE_THROUGH(ExecutorWork, arg),
    0,
};

void pool_released_config_init(ExecutorConfig *config) __asm__("executor_config_init");
void pool_released_config_init(ExecutorConfig *config) {
    executor_config_init_sized(config, released_layout);
}

int pool_released_new(const ExecutorConfig *config, Executor **ret_executor) __asm__("executor_new");
int pool_released_new(const ExecutorConfig *config, Executor **ret_executor) {
    return executor_new_sized(config, ret_executor, released_layout);
}

int pool_released_configure(Executor *executor, const ExecutorConfig *config) __asm__("executor_configure");
int pool_released_configure(Executor *executor, const ExecutorConfig *config) {
    return executor_configure_sized(executor, config, released_layout);
}

void pool_released_get_config(Executor *executor, ExecutorConfig *ret_config) __asm__("executor_get_config");
void pool_released_get_config(Executor *executor, ExecutorConfig *ret_config) {
    executor_get_config_sized(executor, ret_config, released_layout);
}

void pool_released_get_stats(Executor *executor, ExecutorStats *ret_stats) __asm__("executor_get_stats");
void pool_released_get_stats(Executor *executor, ExecutorStats *ret_stats) {
    executor_get_stats_sized(executor, ret_stats, released_layout);
}
