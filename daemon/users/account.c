#include "account.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "contract/names.h"

/* In the system service, each user's limits are divided by this. */
#define SYSTEM_QUOTA_DIVISOR 4
#define SYSTEM_CONNECTIONS_MAX 1024

/* No quota may represent more than memory_limit / MEMORY_DIVISOR bytes. */
#define MEMORY_DIVISOR 8
#define QUOTA_BYTES_MIN (UINT64_C(4) * PAYLOAD_BYTES_MAX) /* so that the largest request fits */

static const struct {
    uint64_t limit; /* 0: derived from descriptor_limit */
    const char *description;
    uint64_t cost; /* bytes of memory per unit */
} quotas[QUOTA_COUNT] = {
    [QUOTA_TASKS] = {4000000, "unfinished tasks", 160},
    [QUOTA_STORED_BYTES] = {UINT64_C(16) << 30, "bytes of commands and input in unfinished tasks"},
    [QUOTA_PARTS] = {200000, "parts of batches (`executorctl clean` deletes finished ones)", 512},
    [QUOTA_ITEM_BYTES] = {UINT64_C(64) << 30,
                          "bytes of items in batches (`executorctl clean` deletes finished ones)"},
    [QUOTA_MEMORY] = {UINT64_C(1) << 30, "bytes of requests, blocked submissions, dependencies and keys", 1},
    [QUOTA_BACKLOG] = {UINT64_C(1) << 30, "bytes of unread replies and half-sent calls", 1},
    [QUOTA_OUTBOX] = {UINT64_C(1) << 30, "bytes of replies that are queued for the bus", 1},
    [QUOTA_DESCRIPTORS] = {0, "descriptors passed to Run or in unread replies"},
    [QUOTA_CONNECTIONS] = {0, "connections"},
    [QUOTA_REPLIES] = {131072, "calls waiting for an answer", 3072},
    /* The system bus allows 128 pending calls per connection. */
    [QUOTA_AUTHORIZATIONS] = {64, "calls waiting for polkit"},
    [QUOTA_LOOKUPS] = {2048, "connections waiting to be identified"},
};

void accounts_init(Accounts *accounts, bool system, uint64_t descriptor_limit, uint64_t memory_limit) {
    LIST_INIT(&accounts->list);
    for (Quota quota = 0; quota < QUOTA_COUNT; quota++) {
        uint64_t limit = quotas[quota].limit, cost = quotas[quota].cost;
        accounts->limits[quota] = cost ? MIN(limit, memory_limit / MEMORY_DIVISOR / cost) : limit;
    }
    accounts->limits[QUOTA_DESCRIPTORS] = descriptor_limit * 3 / 8;
    accounts->limits[QUOTA_CONNECTIONS] =
        system ? MIN(descriptor_limit / 8, SYSTEM_CONNECTIONS_MAX) : descriptor_limit / 8;
    for (Quota quota = 0; system && quota < QUOTA_COUNT; quota++)
        accounts->limits[quota] /= SYSTEM_QUOTA_DIVISOR;
    accounts->limits[QUOTA_MEMORY] = MAX(accounts->limits[QUOTA_MEMORY], QUOTA_BYTES_MIN);
    accounts->limits[QUOTA_BACKLOG] = MAX(accounts->limits[QUOTA_BACKLOG], QUOTA_BYTES_MIN);
    accounts->limits[QUOTA_OUTBOX] = MAX(accounts->limits[QUOTA_OUTBOX], QUOTA_BYTES_MIN);
}

Account *accounts_get(Accounts *accounts, uid_t uid) {
    Account *account;
    LIST_FOREACH(account, &accounts->list, link)
        if (account->uid == uid)
            return account;

    account = malloc(sizeof(Account));
    if (!account)
        return NULL;
    *account = (Account){.uid = uid, .limits = accounts->limits};
    snprintf(account->name, sizeof(account->name), "%u", uid);
    LIST_INSERT_HEAD(&accounts->list, account, link);
    return account;
}

int account_check(const Account *account, Quota quota, uint64_t amount, Error *error) {
    if (amount > 0 && account->usage[quota] + amount > account->limits[quota])
        return error_set(error, ERROR_LIMITS_EXCEEDED,
                         "User %s is at the limit of %" PRIu64 " %s; try again when some have ended.",
                         account->name, account->limits[quota], quotas[quota].description);
    return 0;
}

int account_charge(Account *account, Quota quota, uint64_t amount, Error *error) {
    int r = error ? account_check(account, quota, amount, error) : 0;
    if (r >= 0)
        account->usage[quota] += amount;
    return r;
}

void account_release(Account *account, Quota quota, uint64_t amount) {
    account->usage[quota] -= amount;
}
