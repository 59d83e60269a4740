/* The symbols of 0.2.0 that take no layout, and so use that release's struct sizes. In executor-client.h
 * their names are inline functions, hence the assembler names. */
#include <stdalign.h>
#include <sys/param.h>

#include "layout.h"

#define SIZE_THROUGH(type, member) (offsetof(type, member) + sizeof(((type *)NULL)->member))
#define STRIDE_THROUGH(type, member) roundup(SIZE_THROUGH(type, member), alignof(type))

/* NOLINTBEGIN(bugprone-sizeof-expression): some of the members are pointers */
static const size_t released_layout[] = {
    [LAYOUT_CLIENT_OPTIONS] = SIZE_THROUGH(ExecutorClientOptions, interactive),
    [LAYOUT_TASK_OPTIONS] = SIZE_THROUGH(ExecutorTaskOptions, userdata),
    [LAYOUT_TASK_FILTER] = SIZE_THROUGH(ExecutorTaskFilter, with_output),
    [LAYOUT_CALL_STREAM] = SIZE_THROUGH(ExecutorCallStream, userdata),
    [LAYOUT_REPLY] = SIZE_THROUGH(ExecutorReply, metrics),
    [LAYOUT_TASK_INFO] = STRIDE_THROUGH(ExecutorTaskInfo, error_output),
    [LAYOUT_SETTING] = STRIDE_THROUGH(ExecutorSetting, words),
    [LAYOUT_EXECUTOR_INFO] = STRIDE_THROUGH(ExecutorInfo, n_settings),
    [LAYOUT_SERVICE_INFO] = SIZE_THROUGH(ExecutorServiceInfo, configuration_errors),
    [LAYOUT_METRICS] = SIZE_THROUGH(ExecutorMetrics, run_time_sum_usec),
    0,
};
/* NOLINTEND(bugprone-sizeof-expression) */

int released_client_new(const ExecutorClientOptions *options,
                        ExecutorClient **ret) __asm__("executor_client_new");
int released_client_new(const ExecutorClientOptions *options, ExecutorClient **ret) {
    return executor_client_new_sized(options, ret, released_layout);
}

const ExecutorSetting *released_info_setting(const ExecutorInfo *info,
                                             const char *key) __asm__("executor_info_setting");
const ExecutorSetting *released_info_setting(const ExecutorInfo *info, const char *key) {
    return executor_info_setting_sized(info, key, released_layout);
}
