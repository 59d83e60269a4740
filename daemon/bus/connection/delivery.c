#include "delivery.h"

#include <errno.h>
#include <string.h>

#include "message.h"

typedef struct WatchedReply {
    sd_bus_slot *filter;
    uint64_t cookie, call_cookie;
    char destination[];
} WatchedReply;

/* sd-bus creates an error reply only from a call message, so this rebuilds one. */
int delivery_send_error(sd_bus *bus, const char *destination, uint64_t call_cookie, const char *name,
                        const char *message) {
    _cleanup_message_ sd_bus_message *call = NULL;
    int r = sd_bus_message_new_method_call(bus, &call, NULL, "/", NULL, "Refused");
    if (r >= 0)
        r = sd_bus_message_set_sender(call, destination);
    if (r >= 0)
        r = sd_bus_message_seal(call, call_cookie, 0);
    return r < 0 ? r : sd_bus_reply_method_errorf(call, name, "%s", message);
}

/* The bus owns the filter, which owns the WatchedReply, so closing the bus frees both. */
static void stop_watching(WatchedReply *watched) {
    sd_bus_slot *filter = sd_bus_slot_ref(watched->filter);
    sd_bus_slot_set_floating(filter, false);
    sd_bus_slot_unref(filter);
}

static int on_message(sd_bus_message *message, void *userdata, sd_bus_error *ret_error) {
    const WatchedReply *watched = userdata;
    uint64_t cookie;
    if (sd_bus_message_is_method_error(message, SD_BUS_ERROR_NOT_SUPPORTED) > 0 &&
        sd_bus_message_get_reply_cookie(message, &cookie) >= 0 && cookie == watched->cookie &&
        message_is_from_broker(message))
        delivery_send_error(sd_bus_message_get_bus(message), watched->destination, watched->call_cookie,
                            SD_BUS_ERROR_NOT_SUPPORTED, "This connection cannot pass descriptors.");
    return 0;
}

/* The broker replies in order, so any error about the watched reply has already arrived. */
static int on_broker_reply(sd_bus_message *message, void *watched, sd_bus_error *ret_error) {
    stop_watching(watched);
    return 0;
}

int delivery_watch_reply(sd_bus *bus, const char *destination, sd_bus_message *reply) {
    _cleanup_free_ WatchedReply *watched = calloc(1, sizeof(*watched) + strlen(destination) + 1);
    if (!watched)
        return -ENOMEM;
    memcpy(watched->destination, destination, strlen(destination) + 1);

    int r = sd_bus_message_get_cookie(reply, &watched->cookie);
    if (r >= 0)
        r = sd_bus_message_get_reply_cookie(reply, &watched->call_cookie);
    if (r >= 0)
        r = sd_bus_add_filter(bus, &watched->filter, on_message, watched);
    if (r < 0)
        return r;

    _cleanup_(sd_bus_slot_unrefp) sd_bus_slot *filter = watched->filter;
    sd_bus_slot_set_destroy_callback(filter, free);
    r = sd_bus_call_method_async(bus, NULL, BROKER_NAME, BROKER_PATH, BROKER_NAME, "GetId", on_broker_reply,
                                 TAKE_PTR(watched), "");
    return r < 0 ? r : sd_bus_slot_set_floating(filter, true);
}
