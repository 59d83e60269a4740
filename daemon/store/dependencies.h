/* Stored dependency sets: the tasks that After, AfterAny and AfterFailure named, kept once for all tasks of a
 * submission and their retries.
 *
 * A set always names the latest retry of each task. When a success is deleted, it leaves every set, or is
 * marked in those that require its failure. Any other task that a set names and the store lacks did not
 * succeed. */
#pragma once

#include "db.h"

/* A set is named after its first task, or if a part has it, by a number from this one on. */
#define PART_SET_ID_MIN (UINT64_C(1) << 61)

/* A submission lists each dependency as one uint64_t: an id, with its kind in the top two bits. */
typedef enum DependencyKind {
    DEPENDENCY_AFTER,
    DEPENDENCY_AFTER_ANY,
    DEPENDENCY_AFTER_FAILURE,
} DependencyKind;

#define DEPENDENCY_ID_BITS 62

static inline uint64_t dependency_encode(DependencyKind kind, uint64_t id) {
    return (uint64_t)kind << DEPENDENCY_ID_BITS | id;
}

static inline DependencyKind dependency_get_kind(uint64_t dependency) {
    return (DependencyKind)(dependency >> DEPENDENCY_ID_BITS);
}

static inline uint64_t dependency_get_id(uint64_t dependency) {
    return dependency & ((UINT64_C(1) << DEPENDENCY_ID_BITS) - 1);
}

/* Stored bits. With neither, any final state will do; both can never hold. */
typedef enum RequiredOutcome {
    REQUIRE_SUCCESS = 1 << 0,
    REQUIRE_FAILURE = 1 << 1,
} RequiredOutcome;

unsigned dependency_get_required_outcome(uint64_t dependency);

typedef struct StoredDependency {
    uint64_t id;
    unsigned required; /* of RequiredOutcome */
    bool has_succeeded;
} StoredDependency;

/* Replaces `id` by its latest retry, if it has one, and sets `has_succeeded`. Returns 0 if there is no such
 * task. */
int store_resolve_dependency(Db *db, StoredDependency *dependency);

/* Appends a StoredDependency for each task in the set, or for `only_id` alone if that is not 0. */
int store_load_dependencies(Db *db, uint64_t set_id, uint64_t only_id, Buffer *dependencies);

/* Adds the encoded dependencies `after`, which must exist, and those in the set `base_set_id`. */
int store_add_dependencies(Db *db, uint64_t set_id, const uint64_t *after, size_t count,
                           uint64_t base_set_id);

/* Records that `new_id` is the retry of `old_id`, and replaces it in every set. */
int store_record_retry(Db *db, uint64_t old_id, uint64_t new_id);

/* For a task that is being deleted. */
int store_unlink_dependency(Db *db, uint64_t id, bool has_succeeded, bool was_retried);

/* The first is for a set whose tasks have all succeeded. The second deletes it only if no task refers to it.
 */
int store_delete_dependency_set(Db *db, uint64_t set_id);
int store_release_dependency_set(Db *db, uint64_t set_id);
