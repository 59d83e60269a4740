/* Conversion between the three kinds of ExecutorWork and the Job that the queue holds. */
#include "pool.h"

void pool_run_task(void *task) {
    ((ExecutorTask *)task)->run(task);
}

ExecutorWork pool_describe_job(Job job) {
    if (job.function == pool_run_task)
        return (ExecutorWork){.task = job.arg};
    if (job.function == pool_run_future)
        return pool_describe_future(job.arg);
    return (ExecutorWork){.function = job.function, .arg = job.arg};
}

/* Passes a job that will never run to `handler`, except a cancelled future, whose owner has its argument. */
void pool_discard_job(Job job, ExecutorWorkHandler handler, void *userdata) {
    ExecutorWork work = pool_describe_job(job);

    if ((job.function != pool_run_future || pool_withdraw_future(job.arg)) && handler)
        handler(&work, userdata);
}

/* Kept out of the workers' loop, which is faster without it. */
void pool_run_with_hooks(const ExecutorConfig *config, Job job) {
    bool is_future = job.function == pool_run_future;
    ExecutorWork work = pool_describe_job(job);

    /* The hooks must not see a cancelled future: its argument may be freed. */
    if (is_future && !pool_start_future(job.arg))
        return;

    if (config->before_execute)
        config->before_execute(&work, config->userdata);
    if (is_future)
        pool_finish_future(job.arg);
    else
        job.function(job.arg);
    if (config->after_execute)
        config->after_execute(&work, config->userdata);
}
