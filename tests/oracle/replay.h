/* Replays the traces of real Java pools against any pool. See README.md. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Tasks are numbered from 1 in each scenario, and stay below this. */
#define ORACLE_MAX_TASKS 64

typedef struct OracleList {
    size_t n;
    unsigned ids[ORACLE_MAX_TASKS];
} OracleList;

typedef struct OracleSettings {
    uint32_t core, max;
    uint32_t capacity; /* UINT32_MAX is unbounded */
    uint64_t keep_alive_usec;
    bool core_timeout;
    char growth[16]; /* queue-first, threads-first */
    char policy[16]; /* abort, caller-runs, discard, discard-oldest */
} OracleSettings;

typedef struct OracleState {
    char run_state[16];
    uint32_t pool_size, largest_pool_size, active_count, queue_size;
    uint64_t completed;
    OracleList running, queued; /* both by rising id */
} OracleState;

typedef enum OracleOutcome {
    ORACLE_ACCEPTED,
    ORACLE_DISPLACED,
    ORACLE_DISCARDED,
    ORACLE_CALLER_RAN,
    ORACLE_REJECTED,
    ORACLE_SHUT_DOWN,
} OracleOutcome;

/* A task blocks until finish() or shutdown_now(), unless the caller runs it. No callback need wait for the
 * pool to be quiescent: observe() is called until it is, or until a deadline. */
typedef struct OraclePool {
    void (*open)(const OracleSettings *settings, void *userdata);
    void (*close)(void *userdata);                       /* with tasks still running and queued */
    void (*observe)(OracleState *state, void *userdata); /* the state comes zeroed */
    OracleOutcome (*submit)(unsigned id, unsigned *ret_displaced, void *userdata);
    void (*finish)(unsigned id, void *userdata);
    bool (*cancel)(unsigned id, void *userdata);
    bool (*configure)(const OracleSettings *settings, void *userdata); /* false if refused as invalid */
    unsigned (*prestart)(void *userdata);
    void (*shutdown)(void *userdata);
    void (*shutdown_now)(OracleList *drained, void *userdata); /* the list comes empty */
} OraclePool;

void oracle_list_add(OracleList *list, unsigned id);

/* Replays the file that $EXECUTOR_ORACLE_TRACES names, or else the one beside this header. Returns how many
 * scenarios matched, or -1 after printing the first difference and its line. */
int oracle_replay(const OraclePool *pool, void *userdata);
