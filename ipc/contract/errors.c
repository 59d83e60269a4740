#include "errors.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "basic/text.h"
#include "names.h"

#define SERVICE_PREFIX SERVICE_NAME ".Error."
#define DBUS_PREFIX "org.freedesktop.DBus.Error."

static const struct {
    const char *name;
    int number;
} errors[ERROR_KIND_COUNT] = {
    [ERROR_REJECTED] = {SERVICE_PREFIX "Rejected", EAGAIN},
    [ERROR_CALLER_RUNS] = {SERVICE_PREFIX "CallerRuns", EREMOTE},
    [ERROR_SHUT_DOWN] = {SERVICE_PREFIX "ShutDown", ESHUTDOWN},
    [ERROR_NO_SUCH_EXECUTOR] = {SERVICE_PREFIX "NoSuchExecutor", ENXIO},
    [ERROR_NO_SUCH_TASK] = {SERVICE_PREFIX "NoSuchTask", ESRCH},
    [ERROR_NO_SUCH_BATCH] = {SERVICE_PREFIX "NoSuchBatch", ENOENT},
    [ERROR_EXECUTOR_EXISTS] = {SERVICE_PREFIX "ExecutorExists", EEXIST},
    [ERROR_BUSY] = {SERVICE_PREFIX "Busy", EBUSY},
    [ERROR_WORKER_FAILED] = {SERVICE_PREFIX "WorkerFailed", EREMOTEIO},
    [ERROR_STORAGE] = {SERVICE_PREFIX "Storage", ENOSPC},
    [ERROR_INVALID_ARGS] = {DBUS_PREFIX "InvalidArgs", EINVAL},
    [ERROR_ACCESS_DENIED] = {DBUS_PREFIX "AccessDenied", EACCES},
    [ERROR_LIMITS_EXCEEDED] = {DBUS_PREFIX "LimitsExceeded", ENOBUFS},
    [ERROR_NO_MEMORY] = {DBUS_PREFIX "NoMemory", ENOMEM},
    [ERROR_FAILED] = {DBUS_PREFIX "Failed", EIO},
};

const char *error_get_bus_name(ErrorKind kind) {
    return errors[kind].name;
}

int error_get_errno(ErrorKind kind) {
    return errors[kind].number;
}

ErrorKind error_kind_from_bus_name(const char *name) {
    for (ErrorKind kind = ERROR_NONE + 1; kind < ERROR_KIND_COUNT; kind++)
        if (strcmp(errors[kind].name, name) == 0)
            return kind;
    return ERROR_FAILED;
}

void error_format(Error *error, ErrorKind kind, const char *format, ...) {
    char raw[ERROR_MESSAGE_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);

    error->kind = kind;
    text_escape(error->message, sizeof(error->message), raw, strlen(raw));
}
