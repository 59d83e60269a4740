#include "user-lookup.h"

#include <errno.h>
#include <string.h>

#include "basic/text.h"
#include "deferred-calls.h"
#include "users/identity.h"

#define LOOKUP_THREADS_MAX 8
#define LOOKUP_KEEP_ALIVE_USEC (5 * USEC_PER_SEC)

typedef struct UserLookup {
    LoopEvent event;
    LoopQueue *loop_queue;
    Peer *peer;
    uid_t uid;
    Buffer user_names, group_names;
    Buffer groups; /* of gid_t */
} UserLookup;

/* `user_names` always has the numeric uid, also if the user database has no entry for it. */
static int find_names(UserLookup *lookup) {
    _cleanup_(identity_clear) Identity identity = {};
    int r = identity_look_up(NULL, lookup->uid, &identity, &(Error){});
    if (r == -ENOMEM)
        return r;

    lookup->user_names.size = lookup->group_names.size = 0;
    r = identity.name ? nulstr_append(&lookup->user_names, identity.name, strlen(identity.name)) : 0;
    if (r >= 0)
        r = identity_get_group_names(&identity, &lookup->group_names);
    identity.groups = TAKE(lookup->groups, identity.groups);
    return r < 0 ? r : buffer_printf(&lookup->user_names, "%u%c", lookup->uid, 0);
}

/* Retries on -ENOMEM, since incomplete names would deny the peer access that it has. */
static void run_lookup(void *userdata) {
    UserLookup *lookup = userdata;
    while (find_names(lookup) < 0)
        usleep(EXHAUSTION_RETRY_USEC);
    loop_queue_post(lookup->loop_queue, &lookup->event);
}

static void mark_identified(Peer *peer) {
    peer->identity.is_resolved = true;
    if (peer->transport->on_identified)
        peer->transport->on_identified(peer);
    deferred_calls_resume(peer);
}

static void on_lookup_finished(LoopEvent *event) {
    _cleanup_free_ UserLookup *lookup = CONTAINER_OF(event, UserLookup, event);
    _cleanup_(peer_unrefp) Peer *peer = lookup->peer;

    account_release(peer->account, QUOTA_LOOKUPS, 1);
    peer->identity.user_names = lookup->user_names;
    peer->identity.group_names = lookup->group_names;
    buffer_clear(&peer->account->groups);
    peer->account->groups = lookup->groups;
    const char *name = peer->identity.user_names.data;
    if (name)
        text_escape(peer->account->name, sizeof(peer->account->name), name, strlen(name));
    mark_identified(peer);
}

static int ensure_lookup_executor(PeerContext *context) {
    ExecutorConfig config;
    executor_config_init(&config);
    config.core_pool_size = 0;
    config.maximum_pool_size = LOOKUP_THREADS_MAX;
    config.keep_alive_usec = LOOKUP_KEEP_ALIVE_USEC;
    config.thread_name = "user-lookup";
    return context->lookup_executor ? 0 : executor_new(&config, &context->lookup_executor);
}

int user_lookup_start(Peer *peer) {
    PeerContext *context = peer->context;
    if (peer->account->uid == geteuid()) {
        mark_identified(peer);
        return 0;
    }

    _cleanup_free_ UserLookup *lookup = malloc(sizeof(UserLookup));
    int r = lookup ? ensure_lookup_executor(context) : -ENOMEM;
    if (r >= 0)
        r = account_check(peer->account, QUOTA_LOOKUPS, 1, &(Error){});
    if (r < 0)
        return r;
    *lookup = (UserLookup){
        {.dispatch = on_lookup_finished}, context->manager->context.loop_queue, peer, peer->account->uid};
    r = executor_execute(context->lookup_executor, run_lookup, lookup);
    if (r >= 0) {
        TAKE_PTR(lookup);
        peer_ref(peer);
        account_charge(peer->account, QUOTA_LOOKUPS, 1, NULL);
    }
    return r;
}
