/* The users who own tasks, and their quotas on the daemon's resources. Loop thread only, except for `uid`,
 * which is constant. */
#pragma once

#include <bsd/sys/queue.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "basic/buffer.h"
#include "contract/errors.h"

typedef enum Quota {
    QUOTA_TASKS,        /* unfinished ones */
    QUOTA_STORED_BYTES, /* of their commands, environments and inputs */
    QUOTA_PARTS,
    QUOTA_ITEM_BYTES,  /* of the parts' items and definitions, until they are deleted */
    QUOTA_MEMORY,      /* bytes of requests, unstored submissions, dependencies, keys and filters */
    QUOTA_BACKLOG,     /* bytes of unread replies and half-sent calls */
    QUOTA_OUTBOX,      /* bytes of messages that are queued for the bus */
    QUOTA_DESCRIPTORS, /* passed to Run, or in unread replies */
    QUOTA_CONNECTIONS,
    QUOTA_REPLIES,        /* calls that have not been answered, and retentions */
    QUOTA_AUTHORIZATIONS, /* pending polkit calls */
    QUOTA_LOOKUPS,        /* pending user lookups, also for closed connections */
    QUOTA_COUNT,
} Quota;

/* The resources that one or more messages occupy. */
typedef struct MessageCost {
    size_t bytes;
    size_t fds;
} MessageCost;

#define ACCOUNT_NAME_MAX 64

typedef struct Account {
    LIST_ENTRY(Account) link;
    uid_t uid;
    char name[ACCOUNT_NAME_MAX]; /* the uid in decimal, until it has been looked up */
    Buffer groups;               /* of gid_t, the primary one first; empty until it has been looked up */
    const uint64_t *limits;
    uint64_t usage[QUOTA_COUNT];
    MessageCost unread; /* on the bus, by all the user's clients */
} Account;

typedef struct Accounts {
    LIST_HEAD(, Account) list;
    uint64_t limits[QUOTA_COUNT];
} Accounts;

/* `descriptor_limit` and `memory_limit` (bytes) are the limits of the process. */
void accounts_init(Accounts *accounts, bool system, uint64_t descriptor_limit, uint64_t memory_limit);

/* Returns the account of `uid`, which is never freed, or NULL if out of memory. */
Account *accounts_get(Accounts *accounts, uid_t uid);

/* LimitsExceeded unless `amount` more fits. */
int account_check(const Account *account, Quota quota, uint64_t amount, Error *error);

/* Adds `amount` to the usage, or fails with LimitsExceeded. If `error` is NULL, the limit is not checked. */
int account_charge(Account *account, Quota quota, uint64_t amount, Error *error);
void account_release(Account *account, Quota quota, uint64_t amount);
