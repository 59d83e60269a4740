/* Logs to the journal if standard error is connected to it, else to standard error. Thread-safe. */
#pragma once

#include <stdint.h>
#include <syslog.h>

/* Becomes the journal fields EXECUTOR, TASK_ID, TASK_STATE and TASK_CODE. */
typedef struct LogSubject {
    const char *executor;
    uint64_t task_id;
    const char *task_state;
    int task_code;
} LogSubject;

void log_open(void);
void log_write(int level, LogSubject subject, const char *format, ...) __attribute__((format(printf, 3, 4)));

#define log_error(...) log_write(LOG_ERR, (LogSubject){}, __VA_ARGS__)
#define log_warning(...) log_write(LOG_WARNING, (LogSubject){}, __VA_ARGS__)
#define log_info(...) log_write(LOG_INFO, (LogSubject){}, __VA_ARGS__)
#define log_executor(level, name, ...) log_write(level, (LogSubject){.executor = (name)}, __VA_ARGS__)
