/* executorctl call */
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "basic/buffer.h"
#include "basic/cleanup.h"
#include "basic/io.h"
#include "connection/reply.h"
#include "connection/service.h"
#include "contract/names.h"
#include "format/allocation.h"
#include "format/json.h"
#include "format/list-input.h"
#include "format/messages.h"
#include "options/global-options.h"
#include "options/option.h"
#include "options/task-options.h"
#include "options/verb.h"

#define READ_BYTES 65536

static bool is_line_mode;

/* True until the last reply arrives. After that, a closed stdout pipe is not an error. */
static atomic_bool is_reply_pending;

typedef struct LineStream {
    Input input;
    Buffer line_numbers; /* of uint64_t: the line number of each request */
    size_t reply_count;
    uint64_t printed_count; /* lines */
    int status;
    bool is_stopped; /* the error has been printed */
} LineStream;

static void *watch_output(void *unused) {
    if (poll(&(struct pollfd){.fd = STDOUT_FILENO}, 1, -1) > 0 && atomic_load(&is_reply_pending)) {
        raise(SIGPIPE);
        _exit(print_error("Cannot write the output: %s.", strerror(EPIPE)));
    }
    return NULL;
}

/* The library polls only the connection, so a thread detects that the reader of stdout has closed the pipe.
 * If the thread cannot start, the next write detects it. */
static void start_output_watch(void) {
    struct stat status;
    pthread_t thread;
    atomic_store(&is_reply_pending, true);
    if (fstat(STDOUT_FILENO, &status) == 0 && S_ISFIFO(status.st_mode) &&
        pthread_create(&thread, NULL, watch_output, NULL) == 0)
        pthread_detach(thread);
}

static int report_call_error(int error, const char *message) {
    int status = report_client_error(error, message);
    return error == -EREMOTEIO ? EXIT_FAILURE : status;
}

static void print_reply(ExecutorBytes reply, bool as_line) {
    if (global.json) {
        json_print(json_set(json_new_object(), "Reply", json_from_bytes(reply.data, reply.size)));
        return;
    }
    if (reply.size > 0)
        fwrite(reply.data, 1, reply.size, stdout);
    if (as_line && (reply.size == 0 || ((const char *)reply.data)[reply.size - 1] != '\n'))
        putchar('\n');
}

/* Ends the input with `status`. Requests already sent still get their replies. */
static int end_input(LineStream *lines, int status) {
    lines->status = status;
    return 0;
}

static uint64_t *get_pending_line_numbers(const LineStream *lines) {
    return (uint64_t *)lines->line_numbers.data + lines->reply_count;
}

static size_t count_pending_requests(const LineStream *lines) {
    return lines->line_numbers.size / sizeof(uint64_t) - lines->reply_count;
}

/* A blank input line is not sent, and produces a blank output line. */
static void print_blank_lines(LineStream *lines) {
    uint64_t last = count_pending_requests(lines) > 0 ? *get_pending_line_numbers(lines) - 1
                                                      : lines->input.consumed_count;
    for (; lines->printed_count < last; lines->printed_count++)
        puts(global.json ? "{}" : "");
}

static uint64_t pop_line_number(LineStream *lines) {
    uint64_t number = *get_pending_line_numbers(lines);
    lines->reply_count++;
    if (lines->reply_count > count_pending_requests(lines)) {
        size_t size = count_pending_requests(lines) * sizeof(uint64_t);
        memmove(lines->line_numbers.data, get_pending_line_numbers(lines), size);
        lines->line_numbers.size = size;
        lines->reply_count = 0;
    }
    return number;
}

static int on_next_request(ExecutorBytes *ret, void *userdata) {
    LineStream *lines = userdata;
    Input *input = &lines->input;
    for (;;) {
        Item item = {.size = input->line.size};
        bool has_item = input_peek(input, &(size_t){0}, &item);
        if (item.size > PAYLOAD_BYTES_MAX)
            return end_input(lines, print_error("Line %" PRIu64 " is longer than a request may be, %u MiB.",
                                                input->consumed_count + 1, PAYLOAD_BYTES_MAX >> 20));
        if (has_item) {
            input_consume(input);
            *ret = (ExecutorBytes){item.text, item.size};
            if (item.size > 0)
                return buffer_append(&lines->line_numbers, &input->consumed_count,
                                     sizeof(input->consumed_count))
                           ?: 1;
            print_blank_lines(lines);
            continue;
        }
        if (input->error_message)
            return end_input(lines, input_report_error(input));
        if (input->has_ended)
            return 0;

        int r = input_read(input, READ_BYTES);
        if (r < 0)
            return r == -EAGAIN ? r
                                : end_input(lines, print_error("Cannot read the input: %s.", strerror(-r)));
    }
}

static int stop_stream(LineStream *lines) {
    lines->is_stopped = true;
    return -ECANCELED;
}

/* main() reports a failure to write. */
static int on_flush(void *lines) {
    return fflush(stdout) == 0 && !ferror(stdout) ? 0 : stop_stream(lines);
}

static int on_reply(const ExecutorReply *reply, void *userdata) {
    LineStream *lines = userdata;
    lines->printed_count = pop_line_number(lines);
    if (count_pending_requests(lines) == 0 && input_is_done(&lines->input))
        atomic_store(&is_reply_pending, false);
    if (reply->error == 0) {
        print_reply(reply->bytes, true);
        print_blank_lines(lines);
        return 0;
    }

    _cleanup_(buffer_clear) Buffer message = {};
    check_oom(buffer_printf(&message, "Line %" PRIu64 ": %s", lines->printed_count, reply->message));
    fflush(stdout);
    int status = report_call_error(reply->error, message.data);
    lines->status = status > lines->status ? status : lines->status;
    if (reply->error != -EREMOTEIO)
        return stop_stream(lines);

    if (global.json)
        json_print(json_set(json_new_object(), "Error", json_from_string(reply->message)));
    else
        putchar('\n');
    print_blank_lines(lines);
    return 0;
}

static int call_lines(ExecutorClient *client, const ExecutorTaskOptions *options) {
    LineStream lines = {.input = {.fd = STDIN_FILENO, .delimiter = '\n', .keeps_blank_lines = true}};
    start_output_watch();
    const ExecutorCallStream stream = {on_next_request, on_reply, on_flush, STDIN_FILENO, &lines};
    int r = executor_client_call_stream(client, global.executor, options, &stream);
    atomic_store(&is_reply_pending, false);
    input_clear(&lines.input);
    buffer_clear(&lines.line_numbers);
    return r < 0 && !lines.is_stopped ? r : lines.status;
}

static int call_once(ExecutorClient *client, const char *text, const ExecutorTaskOptions *options) {
    _cleanup_(buffer_clear) Buffer request = {};
    int r = text ? buffer_append(&request, text, strlen(text))
                 : read_to_end(STDIN_FILENO, PAYLOAD_BYTES_MAX, &request);
    if (r == -EFBIG)
        return print_error("A request has at most %u MiB. For one request a line, use --lines.",
                           PAYLOAD_BYTES_MAX >> 20);
    if (r < 0)
        return print_error("Cannot read the request: %s.", strerror(-r));

    r = service_connect(client);
    if (r != 0)
        return r;
    _cleanup_reply_ ExecutorReply *reply = NULL;
    start_output_watch();
    r = executor_client_call(client, global.executor, request.data, request.size, options,
                             executor_blocking(&reply));
    atomic_store(&is_reply_pending, false);
    if (r < 0)
        return report_call_error(r, executor_client_error(client));
    print_reply(reply->bytes, text || isatty(STDOUT_FILENO));
    return 0;
}

static int run_call(ExecutorClient *client, char **arguments) {
    ExecutorTaskOptions options = scheduling_options_get();
    if (!is_line_mode)
        return call_once(client, arguments[0], &options);
    if (arguments[0])
        return print_usage_error("--lines reads the requests from standard input, and takes no TEXT.");
    int r = service_connect(client);
    return r != 0 ? r : call_lines(client, &options);
}

static const Option call_option_table[] = {
    {0, "lines", NULL, parse_flag_option, &is_line_mode, "One request for each line of input, in parallel"},
    {},
};

const Verb verb_call = {
    .name = "call",
    .arguments = "[OPTIONS] [TEXT]",
    .summary = "Send a request to a warm worker and print its reply",
    .details = "Without TEXT the request is standard input. With --lines the replies come in\n"
               "the order of the input; a blank line, which is not sent, and a request that\n"
               "the worker fails leave an empty line. The exit status is 1 if a worker failed,\n"
               "and 75 if the pool was full.\n",
    .examples = "executorctl create slugs WorkerCommand='executord-python blog:slug' \\\n"
                "    WorkingDirectory=.\n"
                "executorctl call -e slugs 'Hello, World'\n"
                "executorctl call -e slugs --lines <titles.txt >slugs.txt\n"
                "executorctl call -e thumbnails <photo.jpg >small.jpg\n",
    .options = {call_option_table, scheduling_option_table},
    .maximum_arguments = 1,
    .connects_itself = true,
    .run = run_call,
};
