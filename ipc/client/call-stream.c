/* Concurrent calls to warm workers, with the replies delivered in request order.
 *
 * Two limits apply backpressure to the source. `window` bounds the calls in flight: it is the capacity of the
 * pool and its queue, and shrinks after a rejection, since other clients may share the queue. A rejected call
 * has not run, so it is resent. PENDING_CALLS_MAX and PENDING_BYTES_MAX bound the undelivered items, so that
 * the replies behind one slow call cannot exhaust memory. */
#include "client.h"

#include <poll.h>
#include <sys/param.h>

#include "basic/buffer.h"
#include "basic/clock.h"

#define WORKERS_MAX 1024U
#define IN_FLIGHT_TARGET 100U /* hides the round trip of the shortest calls */
#define PENDING_CALLS_MAX 4096U
#define PENDING_BYTES_MAX (64U << 20)
#define BACKOFF_MAX_MSEC 128

typedef struct Stream Stream;

typedef struct Item {
    TAILQ_ENTRY(Item) link;
    Stream *stream;
    enum {
        ITEM_UNSENT,
        ITEM_SENT,
        ITEM_ANSWERED
    } state;
    uint64_t retry_deadline;
    int error;
    Buffer data; /* the request; then the reply, or the error's message */
} Item;

struct Stream {
    ExecutorClient *client;
    const char *executor;
    ExecutorTaskOptions options;
    const ExecutorCallStream *callbacks;

    TAILQ_HEAD(, Item) pending;
    size_t n_pending, n_unsent, n_in_flight;
    size_t worker_count, window, window_max;
    size_t largest_size;
    int backoff_msec; /* since the last rejection */
    bool must_back_off, has_ended, awaits_source;
};

static void item_free(Item *item) {
    Stream *stream = item->stream;
    TAILQ_REMOVE(&stream->pending, item, link);
    stream->n_pending--;
    buffer_clear(&item->data);
    free(item);
}

static void defer_rejected_item(Stream *stream, Item *item) {
    item->state = ITEM_UNSENT;
    stream->n_unsent++;
    stream->window = MAX(stream->n_in_flight, 1U);
    stream->must_back_off = stream->n_in_flight == 0;
    if (stream->must_back_off)
        stream->backoff_msec = MIN(2 * stream->backoff_msec + 1, BACKOFF_MAX_MSEC);
}

static void on_reply(const ExecutorReply *reply, void *userdata) {
    Item *item = userdata;
    Stream *stream = item->stream;
    stream->n_in_flight--;
    if (reply->error == -EAGAIN && now_usec(CLOCK_MONOTONIC) < item->retry_deadline) {
        defer_rejected_item(stream, item);
        return;
    }

    item->state = ITEM_ANSWERED;
    item->data.size = 0;
    int r = reply->error < 0 ? buffer_printf(&item->data, "%s", reply->message)
                             : buffer_append(&item->data, reply->bytes.data, reply->bytes.size);
    item->error = r < 0 ? r : reply->error;
    stream->largest_size = MAX(stream->largest_size, item->data.size);
    stream->window = MIN(stream->window + 1, stream->window_max);
    stream->backoff_msec = 0;
}

/* The error of a call that cannot be sent is delivered in request order, like any reply. */
static void send_item(Stream *stream, Item *item) {
    item->state = ITEM_SENT;
    stream->n_unsent--;
    stream->n_in_flight++;
    int r = executor_client_call_batched(stream->client, stream->executor, item->data.data, item->data.size,
                                         &stream->options, executor_async(on_reply, item));
    if (r < 0)
        on_reply(&(ExecutorReply){.error = r, .message = executor_client_error(stream->client)}, item);
}

static bool may_send(const Stream *stream) {
    return !stream->must_back_off && stream->n_in_flight < stream->window;
}

static bool may_add_item(const Stream *stream) {
    return stream->n_pending < 2 * stream->worker_count ||
           (stream->n_pending < PENDING_CALLS_MAX &&
            stream->n_pending < PENDING_BYTES_MAX / (stream->largest_size + 1));
}

static int add_item(Stream *stream, ExecutorBytes request) {
    _cleanup_free_ Item *item = calloc(1, sizeof(Item));
    if (!item || buffer_append(&item->data, request.data, request.size) < 0)
        return connection_fail(&stream->client->connection, ENOMEM, "Out of memory.");
    item->stream = stream;
    item->retry_deadline = deadline_after(stream->options.block_usec);
    stream->largest_size = MAX(stream->largest_size, request.size);
    stream->n_pending++;
    stream->n_unsent++;
    TAILQ_INSERT_TAIL(&stream->pending, item, link);
    send_item(stream, TAKE_PTR(item));
    return 0;
}

static int fail_from_callback(Stream *stream, int r) {
    return connection_fail(&stream->client->connection, -r, "A callback has stopped the stream of calls.");
}

static int send_items(Stream *stream) {
    for (Item *item = TAILQ_FIRST(&stream->pending); item && stream->n_unsent > 0 && may_send(stream);
         item = TAILQ_NEXT(item, link))
        if (item->state == ITEM_UNSENT)
            send_item(stream, item);

    stream->awaits_source = false;
    while (!stream->has_ended && !stream->awaits_source && may_send(stream) && may_add_item(stream)) {
        ExecutorBytes request = {};
        int r = stream->callbacks->next(&request, stream->callbacks->userdata);
        stream->has_ended = r == 0;
        stream->awaits_source = r == -EAGAIN;
        if (r < 0 && !stream->awaits_source)
            return fail_from_callback(stream, r);
        if (r > 0 && (r = add_item(stream, request)) < 0)
            return r;
    }
    return 0;
}

/* Returns the number of replies delivered, or a negative errno. */
static int deliver_replies(Stream *stream) {
    int count = 0;
    for (Item *item; (item = TAILQ_FIRST(&stream->pending)) && item->state == ITEM_ANSWERED; count++) {
        ExecutorReply reply = {.error = item->error, .message = "", .code = -1, .fd = -1};
        if (item->error < 0)
            reply.message = item->data.size > 0 ? item->data.data : "Out of memory.";
        else
            reply.bytes = (ExecutorBytes){item->data.data, item->data.size};

        int r = stream->callbacks->answer(&reply, stream->callbacks->userdata);
        item_free(item);
        if (r < 0)
            return fail_from_callback(stream, r);
    }
    return count;
}

static int wait_for_events(Stream *stream) {
    ExecutorClient *client = stream->client;
    const ExecutorCallStream *callbacks = stream->callbacks;
    int r = callbacks->before_wait ? callbacks->before_wait(callbacks->userdata) : 0;
    if (r < 0)
        return fail_from_callback(stream, r);

    struct pollfd events[] = {
        {.fd = executor_client_get_fd(client), .events = executor_client_get_events(client)},
        {.fd = stream->awaits_source ? callbacks->fd : -1, .events = POLLIN},
    };
    if (events[0].fd < 0)
        return executor_client_process(client);
    poll(events, ELEMENTSOF(events),
         TAKE(stream->must_back_off, false) ? stream->backoff_msec : executor_client_get_timeout(client));

    /* A lost connection fails the calls in flight, and the answers before those come first. */
    executor_client_process(client);
    return 0;
}

static int init_window(Stream *stream) {
    ExecutorReply *reply;
    int r = executor_client_get_executor(stream->client, stream->executor, executor_blocking(&reply));
    if (r < 0)
        return r;

    const size_t *layout = stream->client->layout.sizes;
    const ExecutorSetting *maximum = executor_info_setting_sized(reply->executors, "MaximumPoolSize", layout);
    const ExecutorSetting *capacity = executor_info_setting_sized(reply->executors, "QueueCapacity", layout);
    stream->worker_count = maximum ? MIN(maximum->number, WORKERS_MAX) : 1;
    stream->window_max = MIN(stream->worker_count + (capacity ? capacity->number : 0),
                             MAX(2 * stream->worker_count, IN_FLIGHT_TARGET));

    /* `window` starts small and grows with each reply, as `largest_size` becomes known. */
    stream->window = MIN(2 * stream->worker_count, stream->window_max);
    executor_reply_free(reply);
    return 0;
}

static void ignore_reply(const ExecutorReply *reply, void *userdata) {
}

static void detach_requests(const struct RequestList *requests, const Stream *stream) {
    Request *request;
    TAILQ_FOREACH(request, requests, link)
        if (request->completion.handler == on_reply &&
            ((const Item *)request->completion.userdata)->stream == stream)
            request->completion.handler = ignore_reply;
}

static void stream_clear(Stream *stream) {
    detach_requests(&stream->client->requests.sent, stream);
    detach_requests(&stream->client->batch.pending, stream);
    detach_requests(&stream->client->batch.finished, stream);
    detach_requests(&stream->client->requests.deferred[CALL_PRIORITY_NORMAL], stream);
    for (Item *item = TAILQ_FIRST(&stream->pending); item;)
        item_free(TAKE(item, TAILQ_NEXT(item, link)));
}

int executor_client_call_stream(ExecutorClient *client, const char *executor,
                                const ExecutorTaskOptions *options, const ExecutorCallStream *calls) {
    options = LAYOUT_IMPORT(&client->layout, LAYOUT_TASK_OPTIONS, options);
    calls = LAYOUT_IMPORT(&client->layout, LAYOUT_CALL_STREAM, calls);
    _cleanup_(stream_clear)
        Stream stream = {.client = client, .executor = executor, .options = *options, .callbacks = calls};
    TAILQ_INIT(&stream.pending);
    stream.options.block_usec = stream.options.block_usec ?: USEC_INFINITY;

    int r = init_window(&stream);
    while (r >= 0 && !(stream.has_ended && stream.n_pending == 0)) {
        r = send_items(&stream);
        if (r >= 0)
            r = deliver_replies(&stream);
        if (r == 0 && (stream.n_pending > 0 || !stream.has_ended))
            r = wait_for_events(&stream);
    }
    return MIN(r, 0);
}
