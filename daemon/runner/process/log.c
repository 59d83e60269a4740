#include "log.h"

#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/time.h>
#include <unistd.h>

#include "basic/cleanup.h"
#include "basic/clock.h"
#include "basic/text.h"

#define PERIOD_USEC USEC_PER_MINUTE
#define PERIOD_BYTES (64U << 10)
#define WRITE_TIMEOUT_USEC 100000

/* The rate limit is shared by this runner's workers, so that replacing a worker does not reset it. */
static struct {
    uint64_t end;
    size_t logged_size;
} period;

static void on_alarm(int signal) {
}

/* The descriptor is shared, so it cannot be made non-blocking, and another writer may fill it after poll().
 * SIGALRM interrupts the write after WRITE_TIMEOUT_USEC. */
static size_t write_with_timeout(const char *data, size_t size) {
    if (poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, 0) <= 0)
        return 0;

    sigset_t alarm_mask, saved_mask;
    sigemptyset(&alarm_mask);
    sigaddset(&alarm_mask, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
    sigprocmask(SIG_UNBLOCK, &alarm_mask, &saved_mask);

    const struct timeval timeout = {.tv_usec = WRITE_TIMEOUT_USEC};
    setitimer(ITIMER_REAL, &(struct itimerval){timeout, timeout}, NULL);
    ssize_t n = write(STDERR_FILENO, data, size);
    setitimer(ITIMER_REAL, &(struct itimerval){}, NULL);
    sigprocmask(SIG_SETMASK, &saved_mask, NULL);
    return n < 0 ? 0 : (size_t)n;
}

size_t log_line(const char *name, const char *text, size_t size) {
    char line[PIPE_BUF];
    size_t length =
        strlen(text_escape(line, sizeof(line) - (size_t)4 * LOG_LINE_MAX - 3, name, strlen(name)));
    line[length++] = ':';
    line[length++] = ' ';
    length += strlen(text_escape(line + length, sizeof(line) - length, text, size));
    line[length++] = '\n';
    return write_with_timeout(line, length);
}

static void log_dropped_size(WorkerLog *log) {
    if (log->dropped_size == 0)
        return;
    char message[80];
    snprintf(message, sizeof(message), "[%" PRIu64 " bytes of output were not logged]", log->dropped_size);
    if (log_line(log->name, message, strlen(message)) > 0)
        log->dropped_size = 0;
}

uint64_t worker_log_get_deadline(const WorkerLog *log) {
    return log->dropped_size > 0 ? period.end : USEC_INFINITY;
}

void worker_log_flush(WorkerLog *log) {
    if (now_usec(CLOCK_MONOTONIC) < period.end)
        return;
    period.end = deadline_after(PERIOD_USEC);
    period.logged_size = 0;
    log_dropped_size(log);
}

static void end_line(WorkerLog *log, bool has_newline) {
    size_t size = TAKE(log->line_size, 0);
    size_t written = period.logged_size < PERIOD_BYTES ? log_line(log->name, log->line, size) : 0;
    period.logged_size += written;
    if (written == 0)
        log->dropped_size += size + has_newline;
}

static void append_to_tail(RunnerOutput *tail, const char *data, size_t size) {
    size_t added = MIN(size, sizeof(tail->data));
    size_t retained = MIN(tail->size, sizeof(tail->data) - added);
    memmove(tail->data, tail->data + tail->size - retained, retained);
    memcpy(tail->data + retained, data + size - added, added);
    tail->size = retained + added;
}

void worker_log_append(WorkerLog *log, const char *data, size_t size) {
    append_to_tail(log->tail, data, size);
    worker_log_flush(log);

    for (size_t i = 0; i < size; i++) {
        if (period.logged_size >= PERIOD_BYTES) {
            log->dropped_size += TAKE(log->line_size, 0) + size - i;
            return;
        }
        if (data[i] == '\n' || log->line_size == sizeof(log->line))
            end_line(log, data[i] == '\n');
        if (data[i] != '\n')
            log->line[log->line_size++] = data[i];
    }
}

void worker_log_finish(WorkerLog *log) {
    if (log->line_size > 0)
        end_line(log, false);
    log_dropped_size(log);
}
