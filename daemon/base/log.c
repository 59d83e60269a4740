#include "log.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#define SD_JOURNAL_SUPPRESS_LOCATION
#include <systemd/sd-journal.h>

#include "basic/cleanup.h"
#include "basic/text.h"

#define LINE_MAX_BYTES 2048

static int max_level = LOG_INFO;
static bool to_journal;

static bool stderr_is_journal(void) {
    struct stat status;
    if (fstat(STDERR_FILENO, &status) < 0)
        return false;
    char identity[48];
    snprintf(identity, sizeof(identity), "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(getenv("JOURNAL_STREAM") ?: "", identity) == 0;
}

void log_open(void) {
    static const char *const names[] = {"err", "warning", "notice", "info", "debug"};
    int index = text_lookup(names, ELEMENTSOF(names), getenv("EXECUTORD_LOG_LEVEL") ?: "");
    if (index >= 0)
        max_level = LOG_ERR + index;
    to_journal = stderr_is_journal();
}

void log_write(int level, LogSubject subject, const char *format, ...) {
    if (level > max_level)
        return;

    char raw[LINE_MAX_BYTES], line[LINE_MAX_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(raw, sizeof(raw), format, arguments);
    va_end(arguments);
    text_escape(line, sizeof(line), raw, strlen(raw));

    const char *prefix = subject.executor ?: "", *separator = subject.executor ? ": " : "";
    if (!to_journal) {
        fprintf(stderr, "executord: %s%s%s\n", prefix, separator, line);
        return;
    }

    /* The fields end at the first format that is NULL. */
    sd_journal_send("MESSAGE=%s%s%s", prefix, separator, line, "PRIORITY=%d", level,
                    subject.executor ? "EXECUTOR=%s" : NULL, subject.executor,
                    subject.task_id ? "TASK_ID=%" PRIu64 : NULL, subject.task_id, "TASK_STATE=%s",
                    subject.task_state, "TASK_CODE=%d", subject.task_code, NULL);
}
