#include "authorization.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "basic/strv.h"
#include "bus/connection/broker-peer.h"
#include "bus/connection/deferred-calls.h"
#include "bus/connection/server.h"
#include "core/part.h"
#include "core/task-read.h"
#include "core/task.h"
#include "object-paths.h"
#include "polkit.h"
#include "rules.h"
#include "store/batch-summary.h"
#include "visibility.h"
#include "wire/wire.h"

/* The authorization of one call. */
typedef struct AccessCheck {
    sd_bus_message *call;
    Peer *peer;
    Manager *manager;
    PropertyRuleLookup *find_task_property_rule;
    Error *error;
    const char *action; /* the polkit action that must be allowed as well, or NULL */
} AccessCheck;

static Peer *current_caller; /* a reference; see access_get_caller() */

const Peer *access_get_caller(void) {
    return current_caller;
}

bool access_is_reply_to_root(const Manager *manager, sd_bus_message *message) {
    uint8_t type = 0;
    sd_bus_message_get_type(message, &type);
    return !manager->context.system ||
           (type == SD_BUS_MESSAGE_METHOD_RETURN && current_caller && access_is_root(current_caller));
}

static bool is_listed(char *const *allowed, const Buffer *names) {
    STRV_FOREACH(entry, allowed)
        for (const char *name = NULL; (name = nulstr_next(names, name));)
            if (strcmp(*entry, name) == 0)
                return true;
    return false;
}

int access_check_submitter(const Peer *peer, const Pool *pool, Error *error) {
    if (access_is_root(peer) ||
        is_listed(SETTING_OF(pool->effective, ALLOW_USERS).strv, &peer->identity.user_names) ||
        is_listed(SETTING_OF(pool->effective, ALLOW_GROUPS).strv, &peer->identity.group_names))
        return 0;
    return error_set(
        error, ERROR_ACCESS_DENIED,
        "User %s may not submit to '%s'; an administrator can add you to its AllowUsers or AllowGroups.",
        peer->account->name, pool->name);
}

static int check_owner(AccessCheck *check, uint64_t id) {
    TaskStatusRow status = {};
    const Task *task = task_lookup(&check->manager->registry, id);
    int r = task ? 0 : task_read_status(&check->manager->registry, id, &status, check->error);
    if (r < 0 || access_may_see_task(check->peer, task ? task->owner->uid : status.owner))
        return r;
    return error_set(check->error, ERROR_ACCESS_DENIED,
                     "Task %" PRIu64 " is another user's; only its owner and root may do that.", id);
}

/* Returns 1 if the caller owns the batch, 0 if the call is not on a batch, or a negative errno. */
static int check_batch_owner(AccessCheck *check) {
    _cleanup_free_ char *label = NULL;
    uid_t caller = check->peer ? check->peer->account->uid : 0, owner = caller;
    int r = batch_path_parse(sd_bus_message_get_path(check->call), &owner, &label);
    if (r <= 0 || access_may_see_task(check->peer, owner))
        return r;
    return error_set(check->error, ERROR_ACCESS_DENIED, "Only root may use the batches of another user.");
}

static int apply_rule(AccessCheck *check, AccessRule rule) {
    const char *path = sd_bus_message_get_path(check->call);
    Pool *pool = NULL;
    uint64_t id = 0;
    int r = 0;
    if (!check->peer || access_is_root(check->peer))
        return 0;

    switch (rule) {
    case RULE_ANYONE:
    case RULE_OWN_TASKS:
        return 0;
    case RULE_SUBMITTER:
        r = executor_path_resolve(check->manager, path, &pool, check->error);
        if (r > 0)
            return access_check_submitter(check->peer, pool, check->error);
        break;
    case RULE_OWNER:
        if (task_path_parse(path, &id))
            return check_owner(check, id);
        break;
    case RULE_BATCH_OWNER:
        r = check_batch_owner(check);
        if (r > 0)
            return 0;
        break;
    case RULE_TUNE:
        check->action = check->action ?: ACTION_TUNE;
        return 0;
    case RULE_SHUTDOWN:
        check->action = ACTION_SHUTDOWN;
        return 0;
    case RULE_MANAGE:
        check->action = ACTION_MANAGE;
        return 0;
    default:
        return error_set(check->error, ERROR_ACCESS_DENIED,
                         "Only root may read that, since it may hold secrets.");
    }
    return r < 0
               ? r
               : error_set(check->error, ERROR_ACCESS_DENIED, "That member does not belong to %.200s.", path);
}

/* sd-bus treats an empty `interface` as a wildcard. */
static const char *resolve_interface(const char *interface, const char *path) {
    uint64_t id;
    if (interface[0])
        return interface;
    if (strcmp(path, MANAGER_PATH) == 0)
        return MANAGER_INTERFACE;
    return task_path_parse(path, &id) ? TASK_INTERFACE : EXECUTOR_INTERFACE;
}

/* Returns the setting's id, SETTING_COUNT and *ret_rule for another property, or -ENOENT. */
static int read_property(AccessCheck *check, AccessRule *ret_rule) {
    const char *interface, *name;
    int r = sd_bus_message_read(check->call, "ss", &interface, &name);
    if (r <= 0)
        return r < 0 ? r : -EBADMSG;

    interface = resolve_interface(interface, sd_bus_message_get_path(check->call));
    const MemberRule *property = access_find_member(interface, name, true);
    r = property                                 ? (int)property->rule
        : strcmp(interface, TASK_INTERFACE) == 0 ? check->find_task_property_rule(name)
                                                 : -ENOENT;
    if (r >= 0) {
        *ret_rule = (AccessRule)r;
        return SETTING_COUNT;
    }
    r = strcmp(interface, EXECUTOR_INTERFACE) == 0 ? setting_from_name(name, &(Error){}) : -1;
    return r < 0 ? -ENOENT : r;
}

static int check_get(AccessCheck *check) {
    int r = check_batch_owner(check);
    if (r != 0)
        return r < 0 ? r : 0;

    AccessRule rule = RULE_ROOT;
    int id = read_property(check, &rule);
    if (id < 0)
        return id;
    return apply_rule(check, id == SETTING_COUNT           ? rule
                             : setting_table[id].is_secret ? RULE_ROOT
                                                           : RULE_ANYONE);
}

/* A batch is not redacted, as other objects are: its label is in its path. */
static int check_get_all(AccessCheck *check) {
    return check_batch_owner(check);
}

static int check_setting_change(AccessCheck *check, int id) {
    return apply_rule(check, id >= 0 && setting_table[id].is_tuning ? RULE_TUNE : RULE_MANAGE);
}

/* sd-bus itself rejects Set for a property that is not a setting. */
static int check_set(AccessCheck *check) {
    AccessRule rule = RULE_ROOT;
    int id = read_property(check, &rule);
    return id < 0 ? id : id == SETTING_COUNT ? 0 : check_setting_change(check, id);
}

static int check_setting_entry(sd_bus_message *call, const char *name, const char *signature, void *check,
                               Error *error) {
    int id = setting_from_name(name, error);
    int r = id < 0 ? id : check_setting_change(check, id);
    return r < 0 ? r : wire_skip(call);
}

static int check_configure(AccessCheck *check) {
    if (access_is_root(check->peer))
        return 0;
    check->action = ACTION_TUNE; /* even an empty dictionary causes a write to the store */
    return wire_read_dictionary(check->call, check_setting_entry, check, check->error);
}

static int check_priority(AccessCheck *check) {
    int32_t priority = 0;
    int r = sd_bus_message_read_basic(check->call, 'i', &priority);
    return r < 0 || priority <= 0 ? r : apply_rule(check, RULE_TUNE);
}

static int check_after(AccessCheck *check) {
    const uint64_t *ids = NULL;
    size_t size = 0;
    int r = sd_bus_message_read_array(check->call, 't', (const void **)&ids, &size);

    /* The handler rejects a list of more than DEPENDENCIES_MAX ids. */
    for (size_t i = 0; r >= 0 && size / sizeof(*ids) <= DEPENDENCIES_MAX && i < size / sizeof(*ids); i++)
        r = check_owner(check, ids[i]);
    return r;
}

static int check_option_entry(sd_bus_message *call, const char *name, const char *signature, void *check,
                              Error *error) {
    if (strcmp(name, "Priority") == 0 && strcmp(signature, "i") == 0)
        return check_priority(check);
    if (strncmp(name, "After", strlen("After")) == 0 && strcmp(signature, "at") == 0)
        return check_after(check);
    return wire_skip(call);
}

static int check_options(AccessCheck *check) {
    if (access_is_root(check->peer))
        return 0;
    int r = wire_skip(check->call);
    return r < 0 ? r : wire_read_dictionary(check->call, check_option_entry, check, check->error);
}

/* A retry or an edit is a new submission, with the old priority and, if `has_options`, the options in the
 * call. */
static int check_resubmission(AccessCheck *check, bool has_options) {
    _cleanup_(task_row_clear) TaskRow row = {};
    uint64_t id = 0;
    Pool *pool = NULL;
    if (access_is_root(check->peer) || !task_path_parse(sd_bus_message_get_path(check->call), &id))
        return 0;

    int r = task_read(&check->manager->registry, id, false, &row, check->error);
    if (r >= 0)
        r = pool_find(&check->manager->registry, row.executor, &pool, check->error);
    if (r >= 0)
        r = access_check_submitter(check->peer, pool, check->error);
    if (r >= 0 && has_options)
        r = wire_read_dictionary(check->call, check_option_entry, check, check->error);
    return r < 0 || row.priority <= 0 ? r : apply_rule(check, RULE_TUNE);
}

static int check_retry(AccessCheck *check) {
    return check_resubmission(check, false);
}

static int check_retry_options(AccessCheck *check) {
    return check_resubmission(check, true);
}

/* `r` is the result of a query on `db` for a priority above 0. */
static int check_stored_priority(AccessCheck *check, Db *db, int r) {
    return r < 0 ? store_set_read_error(db, r, check->error) : r > 0 ? apply_rule(check, RULE_TUNE) : 0;
}

/* A connected writer has been authorized already, and the handler rejects any other caller meanwhile. */
static int check_append(AccessCheck *check) {
    uint64_t id = 0;
    if (access_is_root(check->peer))
        return 0;
    int r = sd_bus_message_read_basic(check->call, 't', &id);
    const Part *part = part_lookup(&check->manager->registry, id);
    if (r < 0 || !part || part->owner != check->peer->account || part->connected_writer_count > 0)
        return r;
    Db *db = store_get_loop_db(check->manager->context.store);
    return check_stored_priority(check, db, store_part_has_positive_priority(db, id));
}

static int check_batch_retry(AccessCheck *check) {
    if (access_is_root(check->peer))
        return 0;
    _cleanup_free_ char *label = NULL;
    uid_t owner = check->peer->account->uid;
    int r = batch_path_parse(sd_bus_message_get_path(check->call), &owner, &label);
    Db *db = store_get_loop_db(check->manager->context.store);
    return r <= 0 ? r : check_stored_priority(check, db, store_batch_has_positive_priority(db, owner, label));
}

static int check_batch_retry_options(AccessCheck *check) {
    int r = check_options(check);
    return r < 0 ? r : check_batch_retry(check);
}

static int (*const argument_checks[])(AccessCheck *check) = {
    [CHECK_GET] = check_get,
    [CHECK_GET_ALL] = check_get_all,
    [CHECK_SET] = check_set,
    [CHECK_CONFIGURE] = check_configure,
    [CHECK_OPTIONS] = check_options,
    [CHECK_PRIORITY] = check_priority,
    [CHECK_RETRY] = check_retry,
    [CHECK_RETRY_OPTIONS] = check_retry_options,
    [CHECK_APPEND] = check_append,
    [CHECK_BATCH_RETRY] = check_batch_retry,
    [CHECK_BATCH_RETRY_OPTIONS] = check_batch_retry_options,
};

/* The descriptors to charge while `call` is deferred. Only Run takes any. */
static size_t estimate_fd_count(sd_bus_message *call) {
    return sd_bus_message_is_method_call(call, NULL, "Run") > 0 ? RUN_FDS : 0;
}

/* Returns 0 if the call is allowed, 1 if it has been deferred, or a negative errno. */
static int authorize_call(AccessCheck *check, sd_bus_error *ret_error) {
    sd_bus_message *call = check->call;
    const char *interface = sd_bus_message_get_interface(call), *name = sd_bus_message_get_member(call);
    const MemberRule *method = access_find_member(interface, name, false);
    if (!method)
        return sd_bus_error_setf(ret_error, SD_BUS_ERROR_UNKNOWN_METHOD, "Unknown method %s or interface %s.",
                                 name, interface ?: "(none)");

    int r = apply_rule(check, method->rule);
    if (r >= 0 && method->argument_check != CHECK_NONE)
        r = argument_checks[method->argument_check](check);
    if (r == -ENOENT && check->error->kind == ERROR_NONE)
        return sd_bus_error_set(ret_error, SD_BUS_ERROR_UNKNOWN_PROPERTY, "Unknown interface or property.");
    if (r >= 0)
        r = check->action
                ? polkit_authorize(check->peer, call, estimate_fd_count(call), check->action, check->error)
                : 0;
    return r < 0 ? method_make_result(r, check->error, ret_error) : r;
}

int access_filter_message(Manager *manager, sd_bus_message *message,
                          PropertyRuleLookup *find_task_property_rule, sd_bus_error *ret_error) {
    current_caller = peer_unref(current_caller);
    if (sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
        return 0;

    Error error;
    error.kind = ERROR_NONE;
    AccessCheck check = {.call = message,
                         .manager = manager,
                         .find_task_property_rule = find_task_property_rule,
                         .error = &error};
    if (!manager->context.system && server_is_direct_message())
        return authorize_call(&check, ret_error);

    _cleanup_(peer_unrefp) Peer *peer = server_ref_sender(message);
    int r = peer ? deferred_calls_admit(peer, message, estimate_fd_count(message), &error) : -ENOMEM;
    if (r != 0)
        return method_make_result(r, &error, ret_error);

    check.peer = peer;
    r = authorize_call(&check, ret_error);
    if (r > 0)
        return r;
    deferred_calls_release(peer, message);
    if (!manager->context.system)
        return r;

    /* The system bus buffers so little that even the smallest replies must be counted. */
    if (peer->name && sd_bus_message_get_expect_reply(message) > 0)
        broker_peer_count_bytes(peer, ERROR_MESSAGE_MAX, NULL);
    current_caller = TAKE_PTR(peer);
    return r;
}
