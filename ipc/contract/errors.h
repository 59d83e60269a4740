/* The service's errors: a kind, which has a bus name and an errno, and a human-readable message. */
#pragma once

typedef enum ErrorKind {
    ERROR_NONE,
    ERROR_REJECTED,         /* EAGAIN */
    ERROR_CALLER_RUNS,      /* EREMOTE */
    ERROR_SHUT_DOWN,        /* ESHUTDOWN */
    ERROR_NO_SUCH_EXECUTOR, /* ENXIO */
    ERROR_NO_SUCH_TASK,     /* ESRCH */
    ERROR_NO_SUCH_BATCH,    /* ENOENT */
    ERROR_EXECUTOR_EXISTS,  /* EEXIST */
    ERROR_BUSY,             /* EBUSY */
    ERROR_WORKER_FAILED,    /* EREMOTEIO */
    ERROR_STORAGE,          /* ENOSPC */
    ERROR_INVALID_ARGS,     /* EINVAL */
    ERROR_ACCESS_DENIED,    /* EACCES */
    ERROR_LIMITS_EXCEEDED,  /* ENOBUFS */
    ERROR_NO_MEMORY,        /* ENOMEM */
    ERROR_FAILED,           /* EIO */
    ERROR_KIND_COUNT,
} ErrorKind;

#define ERROR_MESSAGE_MAX 1024

/* All zeroes is "no error". The message is one printable line, whatever was formatted into it. */
typedef struct Error {
    ErrorKind kind;
    char message[ERROR_MESSAGE_MAX];
} Error;

const char *error_get_bus_name(ErrorKind kind);
int error_get_errno(ErrorKind kind);

/* ERROR_FAILED for an unknown `name`. */
ErrorKind error_kind_from_bus_name(const char *name);

void error_format(Error *error, ErrorKind kind, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills in `error` and yields the kind's negative errno, for `return error_set(...)`. The arguments may
 * include the error's own earlier message. */
#define error_set(error, kind, ...) (error_format(error, kind, __VA_ARGS__), error_get_result(kind))
#define error_no_memory(error) error_set(error, ERROR_NO_MEMORY, "Out of memory.")

static inline int error_get_result(ErrorKind kind) {
    int result = -error_get_errno(kind);
    return result < 0 ? result : -1;
}
