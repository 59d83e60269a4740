#include "rules.h"

#include <string.h>

#include "bus/connection/message.h"
#include "contract/names.h"

static const MemberRule executor_methods[] = {
    {"Call", RULE_SUBMITTER, CHECK_OPTIONS},
    {"CallMany", RULE_SUBMITTER, CHECK_OPTIONS},
    {"CallText", RULE_SUBMITTER},
    {"Submit", RULE_SUBMITTER, CHECK_OPTIONS},
    {"SubmitMany", RULE_SUBMITTER, CHECK_OPTIONS},
    {"CreatePart", RULE_SUBMITTER, CHECK_OPTIONS},
    {"Run", RULE_SUBMITTER, CHECK_OPTIONS},
    {"RetainHistory", RULE_SUBMITTER},
    {"Configure", RULE_ANYONE, CHECK_CONFIGURE},
    {"Revert", RULE_MANAGE},
    {"Shutdown", RULE_SHUTDOWN},
    {"ShutdownNow", RULE_SHUTDOWN},
    {"Start", RULE_SHUTDOWN},
    {"PrestartCoreThreads", RULE_TUNE},
    {"RenewWorkers", RULE_TUNE},
    {"Pause", RULE_TUNE},
    {"Resume", RULE_TUNE},
    {"AwaitTermination", RULE_ANYONE},
    {"AwaitIdle", RULE_ANYONE},
    {"GetMetrics", RULE_ANYONE},
    {"ListTasks", RULE_OWN_TASKS},
    {"CountTasks", RULE_OWN_TASKS},
    {"CancelTasks", RULE_OWN_TASKS},
    {"HoldTasks", RULE_OWN_TASKS},
    {"ReleaseTasks", RULE_OWN_TASKS},
    {"Clean", RULE_OWN_TASKS},
    {},
};

static const MemberRule manager_methods[] = {
    {"CreateExecutor", RULE_MANAGE},  {"RemoveExecutor", RULE_MANAGE}, {"Reload", RULE_MANAGE},
    {"GetExecutor", RULE_ANYONE},     {"ListExecutors", RULE_ANYONE},  {"GetTask", RULE_ANYONE},
    {"GetBatch", RULE_OWN_TASKS},     {"ListBatches", RULE_OWN_TASKS}, {"ListTasks", RULE_OWN_TASKS},
    {"CountTasks", RULE_OWN_TASKS},   {"CancelTasks", RULE_OWN_TASKS}, {"HoldTasks", RULE_OWN_TASKS},
    {"ReleaseTasks", RULE_OWN_TASKS}, {"Clean", RULE_OWN_TASKS},       {"CountDeletedTasks", RULE_OWN_TASKS},
    {"Subscribe", RULE_OWN_TASKS},    {"Unsubscribe", RULE_ANYONE},    {},
};

static const MemberRule task_methods[] = {
    {"Wait", RULE_OWNER},
    {"Cancel", RULE_OWNER},
    {"Kill", RULE_OWNER},
    {"SetPriority", RULE_OWNER, CHECK_PRIORITY},
    {"Hold", RULE_OWNER},
    {"Release", RULE_OWNER},
    {"Edit", RULE_OWNER, CHECK_RETRY_OPTIONS},
    {"Retry", RULE_OWNER, CHECK_RETRY},
    {"RetryWith", RULE_OWNER, CHECK_RETRY_OPTIONS},
    {"OpenOutput", RULE_OWNER},
    {"OpenErrorOutput", RULE_OWNER},
    {},
};

/* The handlers of Append and of the retries also check each executor's AllowUsers and AllowGroups. */
static const MemberRule batch_methods[] = {
    {"Append", RULE_BATCH_OWNER, CHECK_APPEND},
    {"Wait", RULE_BATCH_OWNER},
    {"Cancel", RULE_BATCH_OWNER},
    {"CancelPending", RULE_BATCH_OWNER},
    {"Suspend", RULE_BATCH_OWNER},
    {"Continue", RULE_BATCH_OWNER},
    {"CancelPart", RULE_BATCH_OWNER},
    {"Retry", RULE_BATCH_OWNER, CHECK_BATCH_RETRY},
    {"RetryWith", RULE_BATCH_OWNER, CHECK_BATCH_RETRY_OPTIONS},
    {"ListResults", RULE_BATCH_OWNER},
    {"RetainResults", RULE_BATCH_OWNER},
    {},
};

/* Anyone may read a setting, unless its row in `setting_table` has `is_secret`. */
static const MemberRule executor_properties[] = {
    {"Name", RULE_ANYONE},
    {"RunState", RULE_ANYONE},
    {"Paused", RULE_ANYONE},
    {"PoolSize", RULE_ANYONE},
    {"LargestPoolSize", RULE_ANYONE},
    {"ActiveCount", RULE_ANYONE},
    {"QueueSize", RULE_ANYONE},
    {"WaitingCount", RULE_ANYONE},
    {"TaskCount", RULE_ANYONE},
    {"CompletedTaskCount", RULE_ANYONE},
    {"RejectedCount", RULE_ANYONE},
    {"WorkerError", RULE_ANYONE},
    {"Origins", RULE_ANYONE},
    {},
};

static const MemberRule manager_properties[] = {
    {"Version", RULE_ANYONE},
    {"DirectAddress", RULE_ANYONE},
    {"ProcessId", RULE_ANYONE},
    {"StorageError", RULE_ANYONE},
    {"ConfigurationErrors", RULE_ROOT},
    {"ConfigurationWarnings", RULE_ROOT},
    {},
};

#define MEMBERS(...)                                                                                         \
    (const MemberRule[]) {                                                                                   \
        __VA_ARGS__, {                                                                                       \
        }                                                                                                    \
    }

/* GetAll and GetManagedObjects return empty values for the properties that the caller may not read. */
static const struct Interface {
    const char *name;
    const MemberRule *methods, *properties;
} interfaces[] = {
    {EXECUTOR_INTERFACE, executor_methods, executor_properties},
    {TASK_INTERFACE, task_methods},
    {BATCH_INTERFACE, batch_methods},
    {MANAGER_INTERFACE, manager_methods, manager_properties},
    {PROPERTIES_INTERFACE, MEMBERS({"Get", RULE_ANYONE, CHECK_GET}, {"GetAll", RULE_OWN_TASKS, CHECK_GET_ALL},
                                   {"Set", RULE_ANYONE, CHECK_SET})},
    {"org.freedesktop.DBus.ObjectManager", MEMBERS({"GetManagedObjects", RULE_ANYONE})},
    {"org.freedesktop.DBus.Introspectable", MEMBERS({"Introspect", RULE_ANYONE})},
    {"org.freedesktop.DBus.Peer", MEMBERS({"Ping", RULE_ANYONE}, {"GetMachineId", RULE_ANYONE})},
    {BROKER_NAME, MEMBERS({"Hello", RULE_ANYONE})},
};

const MemberRule *access_find_member(const char *interface, const char *name, bool is_property) {
    for (size_t i = 0; interface && i < ELEMENTSOF(interfaces); i++) {
        if (strcmp(interfaces[i].name, interface) != 0)
            continue;
        const MemberRule *member = is_property ? interfaces[i].properties : interfaces[i].methods;
        for (; member && member->name; member++)
            if (strcmp(member->name, name) == 0)
                return member;
    }
    return NULL;
}
