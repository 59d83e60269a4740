/* The access rule of each method, and of the executors' and the manager's properties. authorization.c applies
 * them. A task property's rule is in its row in objects/task-properties.c. */
#pragma once

#include <stdbool.h>

typedef enum AccessRule {
    RULE_ANYONE,
    RULE_OWN_TASKS, /* anyone; the handler restricts or redacts the result with visibility.h */
    RULE_SUBMITTER, /* AllowUsers and AllowGroups */
    RULE_OWNER,     /* of the task */
    RULE_BATCH_OWNER,
    RULE_ROOT,
    RULE_TUNE, /* these three are polkit actions */
    RULE_SHUTDOWN,
    RULE_MANAGE,
} AccessRule;

/* An additional check, for a method whose rule depends on its arguments. */
typedef enum ArgumentCheck {
    CHECK_NONE,
    CHECK_GET,
    CHECK_GET_ALL,
    CHECK_SET,
    CHECK_CONFIGURE,
    CHECK_OPTIONS,
    CHECK_PRIORITY,
    CHECK_RETRY,
    CHECK_RETRY_OPTIONS,
    CHECK_APPEND,
    CHECK_BATCH_RETRY,
    CHECK_BATCH_RETRY_OPTIONS,
} ArgumentCheck;

typedef struct MemberRule {
    const char *name;
    AccessRule rule;
    ArgumentCheck argument_check;
} MemberRule;

/* Returns NULL if the member has no rule. */
const MemberRule *access_find_member(const char *interface, const char *name, bool is_property);
