#include "dispatcher.h"

#include <errno.h>

#include "message.h"

#define MEMORY_RETRIES_MAX                                                                                   \
    500 /* after that many, the next message is taken to be too large for the memory                         \
         */

static sd_bus_message *current_call; /* see dispatcher_begin_call() */

void dispatcher_begin_call(sd_bus_message *call) {
    current_call = sd_bus_message_ref(call);
}

void dispatcher_detach_call(void) {
    current_call = sd_bus_message_unref(current_call);
}

int dispatcher_step(Dispatcher *dispatcher, sd_bus *bus) {
    if (dispatcher->unanswered_call) {
        int r =
            sd_bus_reply_method_errorf(dispatcher->unanswered_call, SD_BUS_ERROR_NO_MEMORY, "Out of memory.");
        if (r != -ENOMEM)
            dispatcher->unanswered_call = sd_bus_message_unref(dispatcher->unanswered_call);
        return r < 0 ? r : 1;
    }

    /* Only errno shows that sd-bus failed to send an error. If it did send one, the caller ignores the
     * second. */
    errno = 0;
    int r = sd_bus_process(bus, NULL);
    _cleanup_message_ sd_bus_message *call = TAKE_PTR(current_call);
    if (call && (r == -ENOMEM || errno == ENOMEM)) {
        dispatcher->unanswered_call = TAKE_PTR(call);
        return 1;
    }
    return r == -ENOMEM && sd_bus_is_ready(bus) <= 0 ? -ECONNABORTED : r;
}

bool dispatcher_record_result(Dispatcher *dispatcher, int r) {
    dispatcher->failure_count = r == -ENOMEM ? dispatcher->failure_count + 1 : 0;
    return r == -ENOMEM && dispatcher->failure_count <= MEMORY_RETRIES_MAX;
}

void dispatcher_clear(Dispatcher *dispatcher) {
    sd_bus_message_unref(dispatcher->unanswered_call);
    *dispatcher = (Dispatcher){};
}

static int on_parent_call(sd_bus_message *call, void *userdata, sd_bus_error *ret_error) {
    return 0;
}

int dispatcher_add_parent_object(sd_bus *bus, const char *path) {
    return sd_bus_add_object(bus, NULL, path, on_parent_call, NULL);
}
