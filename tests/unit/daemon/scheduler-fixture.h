/* A paused pool with a real store and event loop, and only the layers up to the scheduler. No task starts, so
 * there is no process. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "scheduler/admission.h"

typedef struct TestSubmission {
    Submission submission;
    Admission admission;
    bool is_finished;
} TestSubmission;

/* The pool of the current test. */
extern Pool *test_pool;

int fixture_set_up_group(void **state);
int fixture_tear_down_group(void **state);
int fixture_set_up_pool(void **state);
int fixture_tear_down_pool(void **state);

#define POOL_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up_pool, fixture_tear_down_pool)

void configure_queue(const char *capacity, const char *policy);

/* Returns a submission of `command_count` commands, which the fixture frees. */
TestSubmission *create_submission(uid_t uid, size_t command_count);
void start_submission(TestSubmission *test);

/* Starts `test` unless it has started, runs the loop until it has finished, and returns its result. */
const AdmissionResult *await_submission(TestSubmission *test);

/* As await_submission(), for one that must be admitted. Returns its first task's id. */
uint64_t await_first_id(TestSubmission *test);
uint64_t submit_task(uid_t uid, int32_t priority);

/* Runs the loop until the task has finished, and returns its stored state. */
TaskState await_final_state(uint64_t id);

Task *get_task(uint64_t id);
uint32_t get_queue_size(void);
