#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "core/task.h"
#include "exec/start-marks.h"
#include "scheduler/task-queue.h"

static Pool pool;
static StartMarks start_marks;
static TaskQueue queue;
static Account users[] = {{.uid = 0}, {.uid = 1000}, {.uid = 1001}};
static Task tasks[8];
static size_t task_count;

static int set_up_queue(void **state) {
    task_queue_init(&queue, &pool);
    start_marks_init(&start_marks, &pool);
    task_count = 0;
    return 0;
}

static Task *create_task(uint64_t id, size_t user_index, int32_t priority) {
    tasks[task_count] = (Task){.id = id, .owner = &users[user_index], .priority = priority};
    return &tasks[task_count++];
}

static Task *push_task(Task *task) {
    task_queue_operations.push(&task->work, &pool);
    return task;
}

static Task *pop_task(void) {
    return task_from_work(task_queue_operations.pop(&pool));
}

/* `expected` ends with 0. */
static void assert_pop_order(const uint64_t *expected) {
    for (; *expected; expected++)
        assert_int_equal(pop_task()->id, *expected);
    assert_true(RB_EMPTY(&queue.tasks));
}

static void test_priority_precedes_age(void **state) {
    push_task(create_task(4, 1, 0));
    push_task(create_task(1, 1, INT32_MIN));
    push_task(create_task(2, 1, 0));
    push_task(create_task(3, 1, INT32_MAX));
    assert_pop_order((uint64_t[]){3, 2, 4, 1, 0});
}

static void test_users_alternate_within_a_priority(void **state) {
    for (uint64_t id = 1; id <= 3; id++)
        push_task(create_task(id, 1, 0));
    push_task(create_task(4, 2, 0));
    push_task(create_task(5, 2, 0));
    push_task(create_task(6, 0, 0));
    push_task(create_task(7, 2, -1));
    assert_pop_order((uint64_t[]){1, 4, 6, 2, 5, 3, 7, 0});
}

static void test_calls_precede_the_stored_task_with_their_id(void **state) {
    Task *stored = create_task(1, 1, 0), *second = create_task(1, 1, 0), *first = create_task(1, 1, 0);
    first->extension = &(TaskExtension){.call_serial = 1};
    second->extension = &(TaskExtension){.call_serial = 2};
    for (size_t i = 0; i < task_count; i++)
        push_task(&tasks[i]);
    assert_ptr_equal(pop_task(), first);
    assert_ptr_equal(pop_task(), second);
    assert_ptr_equal(pop_task(), stored);
}

static void test_remove_reports_whether_the_task_was_queued(void **state) {
    Task *task = push_task(create_task(1, 1, 0));
    push_task(create_task(2, 1, 0));
    assert_true(task_queue_operations.remove(&task->work, &pool));
    assert_false(task_queue_operations.remove(&task->work, &pool));
    assert_pop_order((uint64_t[]){2, 0});
}

static void test_victim_is_the_oldest_task_of_the_same_user(void **state) {
    push_task(create_task(1, 2, 0));
    Task *oldest = push_task(create_task(2, 1, 5)), *next = push_task(create_task(3, 1, -5));
    Task *new_task = create_task(4, 1, 0);

    /* The first call scans the queue, and later calls use the index that it built. */
    assert_ptr_equal(task_queue_operations.victim(&new_task->work, &pool), &oldest->work);
    assert_ptr_equal(pop_task(), oldest);
    assert_ptr_equal(task_queue_operations.victim(&new_task->work, &pool), &next->work);
    assert_null(task_queue_operations.victim(&create_task(5, 0, 0)->work, &pool));
    assert_pop_order((uint64_t[]){1, 3, 0});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(test_priority_precedes_age, set_up_queue),
        cmocka_unit_test_setup(test_users_alternate_within_a_priority, set_up_queue),
        cmocka_unit_test_setup(test_calls_precede_the_stored_task_with_their_id, set_up_queue),
        cmocka_unit_test_setup(test_remove_reports_whether_the_task_was_queued, set_up_queue),
        cmocka_unit_test_setup(test_victim_is_the_oldest_task_of_the_same_user, set_up_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
