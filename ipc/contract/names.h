/* The names and limits that the daemon and its clients agree on. */
#pragma once

#define SERVICE_NAME "org.executord"
#define SERVICE_UNIT "executord.service"

#define MANAGER_PATH "/org/executord"
#define EXECUTOR_PATH_PREFIX MANAGER_PATH "/executor"
#define BATCH_PATH_PREFIX MANAGER_PATH "/batch"
#define TASK_PATH_PREFIX MANAGER_PATH "/task"

#define MANAGER_INTERFACE SERVICE_NAME ".Manager1"
#define EXECUTOR_INTERFACE SERVICE_NAME ".Executor1"
#define BATCH_INTERFACE SERVICE_NAME ".Batch1"
#define TASK_INTERFACE SERVICE_NAME ".Task1"
#define PROPERTIES_INTERFACE "org.freedesktop.DBus.Properties"

/* A row of ListResults; docs/bus.md names its members. */
#define RESULT_OUTCOME_MEMBERS "tutbsiissuttttttttu"
#define RESULT_MEMBERS "ttaay" RESULT_OUTCOME_MEMBERS "ayay"

#define DEFAULT_EXECUTOR "default"

#define NAME_BYTES_MAX 64U            /* an executor's name */
#define LABEL_BYTES_MAX 1024U         /* a label or a unique key */
#define NULSTR_BYTES_MAX (2U << 20)   /* one command line or one environment */
#define PAYLOAD_BYTES_MAX (16U << 20) /* a task's input, a request or a reply */
#define BATCH_TASKS_MAX 100000U       /* one SubmitMany */
#define APPEND_ITEMS_MAX 10000U       /* one CreatePart or Append */
#define APPEND_BYTES_MAX (4U << 20)
#define ITEMS_PER_TASK_MAX 100000U
#define ITEMS_AUTOMATIC UINT32_MAX /* as ItemsPerTask */
#define BATCH_CALLS_MAX 1000U      /* one CallMany */
#define DEPENDENCIES_MAX 100000U   /* one task's After */
#define EXTRA_FDS_MAX 200U         /* one Run's Descriptors; a message carries at most 253 */
#define LIST_PAGE_DEFAULT 1000U    /* one ListTasks */
#define LIST_PAGE_MAX 10000U
#define INLINE_OUTPUT_MAX 4096U /* output that travels and is stored with the task's result */
