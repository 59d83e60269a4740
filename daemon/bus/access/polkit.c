#include "polkit.h"

#include <errno.h>

#include "base/log.h"
#include "basic/clock.h"
#include "bus/connection/deferred-calls.h"

#define POLKIT_NAME "org.freedesktop.PolicyKit1"
#define ALLOW_USER_INTERACTION 1U

static void release_query(Peer *peer, CallCheck *check) {
    account_release(peer->account, QUOTA_AUTHORIZATIONS, 1);
    check->query = sd_bus_slot_unref(check->query);
}

static int on_polkit_reply(sd_bus_message *reply, void *userdata, sd_bus_error *ret_error) {
    Peer *peer = userdata;
    CallCheck *check = deferred_calls_get_first_check(peer);
    const sd_bus_error *failure = sd_bus_message_get_error(reply);
    if (failure)
        log_warning("polkit returned an error: %s", failure->message ?: failure->name);

    int is_authorized = false;
    if (!failure && sd_bus_message_enter_container(reply, 'r', "bba{ss}") > 0)
        sd_bus_message_read_basic(reply, 'b', &is_authorized);
    check->is_complete = true;
    check->has_passed = is_authorized;
    release_query(peer, check);
    deferred_calls_resume(peer);
    return 0;
}

/* No timeout is set: the query would stay open on the bus regardless, and count against its limit of 128
 * pending replies. polkit ends it when the caller disconnects. */
static int send_query(Peer *peer, sd_bus_message *call, CallCheck *check, const char *action) {
    _cleanup_message_ sd_bus_message *query = NULL;
    bool may_prompt = sd_bus_message_get_allow_interactive_authorization(call) > 0;
    int r = sd_bus_message_new_method_call(peer->bus, &query, POLKIT_NAME,
                                           "/org/freedesktop/PolicyKit1/Authority", POLKIT_NAME ".Authority",
                                           "CheckAuthorization");
    if (r >= 0)
        r = sd_bus_message_append(query, "(sa{sv})sa{ss}us", "system-bus-name", 1, "name", "s", peer->name,
                                  action, 0, may_prompt ? ALLOW_USER_INTERACTION : 0, "");
    return r < 0 ? r
                 : sd_bus_call_async(peer->bus, &check->query, query, on_polkit_reply, peer, USEC_INFINITY);
}

int polkit_authorize(Peer *peer, sd_bus_message *call, size_t fd_count, const char *action, Error *error) {
    /* polkit could identify a direct peer only by its pid, which may be reused. */
    if (!peer->name)
        return error_set(
            error, ERROR_ACCESS_DENIED,
            "On the direct socket only root may do that; call through the system bus, where polkit "
            "decides on %s.",
            action);

    CallCheck *check = NULL;
    int r = deferred_calls_hold(peer, call, fd_count, &check, error);
    if (r < 0)
        return r;
    if (check->has_passed)
        return 0;
    if (check->is_complete)
        return error_set(
            error, ERROR_ACCESS_DENIED,
            "User %s is not authorized for the polkit action %s; authenticate when asked, or do it as root.",
            peer->account->name, action);

    r = account_charge(peer->account, QUOTA_AUTHORIZATIONS, 1, error);
    if (r < 0)
        return r;
    check->cancel = release_query;
    r = send_query(peer, call, check, action);
    if (r >= 0)
        return 1;
    account_release(peer->account, QUOTA_AUTHORIZATIONS, 1);
    return r;
}
