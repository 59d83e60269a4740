#include "part-suspension.h"

#include <errno.h>
#include <signal.h>

#include "base/timer.h"
#include "exec/attempt.h"
#include "scheduler/feeder.h"
#include "scheduler/wait-group.h"

/* For a task that is between its queue and its process, and so can be neither held nor stopped. */
#define TRANSITION_USEC (5 * USEC_PER_MSEC)

/* A stopped task can time out, and its next attempt is due after a second. */
#define RECHECK_USEC (500 * USEC_PER_MSEC)

static bool suspend_task(Task *task) {
    if (task->is_held || task->end_cause || task->location == LOCATION_STORE)
        return true;
    task->extension->is_suspended = wait_group_hold_task(task);
    return task->is_held || attempt_kill(task, SIGSTOP) >= 0;
}

/* Visits the newest task first, so that none moves up in the queue and starts. Returns the time until the
 * next call. */
static uint64_t suspend_tasks(Part *part) {
    bool is_complete = !part->feeder.has_round;
    size_t left_count = part->task_count;
    for (Task *task = RB_MAX(TaskTree, &part->registry->tasks.by_id); task && left_count > 0;
         task = RB_PREV(TaskTree, &part->registry->tasks.by_id, task))
        if (task_get_part(task) == part) {
            is_complete &= suspend_task(task);
            left_count--;
        }
    return is_complete ? RECHECK_USEC : TRANSITION_USEC;
}

static int on_timer(sd_event_source *source, uint64_t usec, void *part) {
    timer_restart(source, suspend_tasks(part));
    return 0;
}

int part_suspension_start(PartSuspension *suspension, Part *part) {
    if (timer_start(part->registry->context->event, &suspension->timer, 0, on_timer, part) < 0)
        return -ENOMEM;
    suspension->part = part_ref(part);
    part->suspension_count++;
    timer_restart(suspension->timer, suspend_tasks(part));
    return 0;
}

static void continue_task(Task *task) {
    if (!TAKE(task->extension->is_suspended, false))
        attempt_kill(task, SIGCONT);
    else if (task->is_held)
        wait_group_release_task(task);
}

void part_suspension_end(PartSuspension *suspension) {
    _cleanup_(part_unrefp) Part *part = TAKE_PTR(suspension->part);
    timer_stop(&suspension->timer);
    if (!part || --part->suspension_count > 0)
        return;
    Task *task;
    RB_FOREACH(task, TaskTree, &part->registry->tasks.by_id)
        if (task_get_part(task) == part)
            continue_task(task);
    feeder_schedule(part);
}
