#include "messages.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "allocation.h"
#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "contract/task-state.h"
#include "values.h"

static const char *usage_verb = "";
static const ExecutorClientOptions *connection = &(const ExecutorClientOptions){};

void set_message_connection(const ExecutorClientOptions *options) {
    connection = options;
}

void set_usage_verb(const char *name) {
    usage_verb = name;
}

int flush_output(void) {
    static int error;
    if ((fflush(stdout) != 0 || ferror(stdout)) && error == 0)
        error = errno ?: EIO;
    return -error;
}

static void append_option(Buffer *out, const char *name, const char *value) {
    _cleanup_free_ char *quoted = format_command((char *[]){(char *)name, (char *)value, NULL});
    check_oom(buffer_printf(out, " %s", quoted));
}

char *add_connection_options(const char *text) {
    static const char command_start[] = "`executorctl";

    Buffer out = {};
    for (const char *end; (end = strstr(text, command_start)); text = end) {
        end += strlen(command_start);
        check_oom(buffer_append(&out, text, (size_t)(end - text)));
        if (strncmp(end, " --system", strlen(" --system")) == 0)
            continue; /* The command already selects a service. */
        if (connection->host)
            append_option(&out, "-H", connection->host);
        else if (connection->system)
            append_option(&out, "--system", NULL);
        if (connection->address && strcmp(connection->address, "bus") != 0)
            append_option(&out, "--address", connection->address);
    }
    check_oom(buffer_printf(&out, "%s", text));
    return out.data;
}

__attribute__((format(printf, 2, 0))) static void print_message_line(bool usage, const char *format,
                                                                     va_list arguments) {
    _cleanup_free_ char *raw = NULL;
    check_oom(vasprintf(&raw, format, arguments));
    _cleanup_free_ char *complete = add_connection_options(raw), *line = escape_text(complete);
    flush_output();
    if (usage)
        fprintf(stderr, "executorctl: %s See `executorctl %s%s--help`.\n", line, usage_verb,
                *usage_verb ? " " : "");
    else
        fprintf(stderr, "executorctl: %s\n", line);
}

void print_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message_line(false, format, arguments);
    va_end(arguments);
}

void print_usage_message(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message_line(true, format, arguments);
    va_end(arguments);
}

int report_client_error(int error, const char *message) {
    if (error == -ECONNRESET)
        print_message("%s The request may have taken effect: check with `executorctl status`.", message);
    else if (error == -ENOTCONN)
        print_message("%s Try again.", message);
    else
        print_message("%s", message);
    return error == -EAGAIN || error == -EBUSY ? EXIT_TEMPORARY_FAILURE : EXIT_OTHER_FAILURE;
}
