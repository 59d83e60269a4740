#include "fair-share.h"

#include <errno.h>
#include <sys/param.h>

#include "basic/clock.h"

/* Succeeded tasks are deleted first, but keep 1/SUCCESS_SHARE_DIVISOR of a share. Otherwise a history full of
 * old failures would lose each new success immediately. */
#define SUCCESS_SHARE_DIVISOR 10

typedef struct UserUsage {
    uid_t owner;
    uint64_t total[DIMENSION_COUNT];
    uint64_t successes[DIMENSION_COUNT];
} UserUsage;

static UserUsage *get_users(const FairShare *shares) {
    return (UserUsage *)shares->users.data;
}

static size_t get_user_count(const FairShare *shares) {
    return shares->users.size / sizeof(UserUsage);
}

static UserUsage *find_user(const FairShare *shares, const TaskSummary *task) {
    for (size_t i = 0; i < get_user_count(shares); i++)
        if (get_users(shares)[i].owner == task->owner)
            return &get_users(shares)[i];
    return NULL;
}

static uint64_t get_cost(const TaskSummary *task, Dimension dimension) {
    return dimension == DIMENSION_BYTES ? task->bytes : !task->is_resumable;
}

void fair_share_clear(FairShare *shares) {
    buffer_clear(&shares->users);
}

int fair_share_add(FairShare *shares, const TaskSummary *task) {
    UserUsage *user = find_user(shares, task);
    if (!user) {
        if (buffer_append(&shares->users, &(UserUsage){.owner = task->owner}, sizeof(UserUsage)) < 0)
            return -ENOMEM;
        user = &get_users(shares)[get_user_count(shares) - 1];
    }
    for (Dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++) {
        shares->total[dimension] += get_cost(task, dimension);
        user->total[dimension] += get_cost(task, dimension);
        user->successes[dimension] += task->has_succeeded ? get_cost(task, dimension) : 0;
    }
    return 0;
}

/* Saturating, since `task` may have finished after the fair_share_add() calls. */
void fair_share_remove(FairShare *shares, const TaskSummary *task) {
    UserUsage *user = find_user(shares, task);
    for (Dimension dimension = 0; user && dimension < DIMENSION_COUNT; dimension++) {
        shares->total[dimension] = usec_sub(shares->total[dimension], get_cost(task, dimension));
        user->total[dimension] = usec_sub(user->total[dimension], get_cost(task, dimension));
        if (task->has_succeeded)
            user->successes[dimension] = usec_sub(user->successes[dimension], get_cost(task, dimension));
    }
}

static bool is_over_limit(const FairShare *shares, Dimension dimension) {
    return shares->total[dimension] > shares->limit[dimension];
}

bool fair_share_is_over_limit(const FairShare *shares) {
    return is_over_limit(shares, DIMENSION_TASKS) || is_over_limit(shares, DIMENSION_BYTES);
}

/* Users within `share` leave the remainder to the others, which raises it. Iterates to the fixed point. */
static uint64_t find_share(const FairShare *shares, Dimension dimension) {
    for (uint64_t share = 0;;) {
        uint64_t remaining = shares->limit[dimension], over_share_count = 0;
        for (size_t i = 0; i < get_user_count(shares); i++) {
            uint64_t usage = get_users(shares)[i].total[dimension];
            if (usage <= share)
                remaining -= usage;
            else
                over_share_count++;
        }
        if (over_share_count == 0 || remaining / over_share_count == share)
            return share;
        share = remaining / over_share_count;
    }
}

void fair_share_compute(FairShare *shares) {
    for (Dimension dimension = 0; dimension < DIMENSION_COUNT; dimension++)
        shares->share[dimension] = find_share(shares, dimension);
}

bool fair_share_should_delete(const FairShare *shares, const TaskSummary *task) {
    const UserUsage *user = find_user(shares, task);
    for (Dimension dimension = 0; user && dimension < DIMENSION_COUNT; dimension++) {
        uint64_t share = shares->share[dimension];
        if (is_over_limit(shares, dimension) && get_cost(task, dimension) > 0 &&
            user->total[dimension] > share &&
            (!task->has_succeeded || user->successes[dimension] > howmany(share, SUCCESS_SHARE_DIVISOR)))
            return true;
    }
    return false;
}
