#include "job.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/param.h>

#include "basic/clock.h"
#include "basic/strv.h"
#include "launcher.h"

void job_clear(RunnerJob *job) {
    buffer_clear(&job->argv);
    buffer_clear(&job->environment);
    free((char *)job->directory);
    free((RunnerCredentials *)job->credentials);
    free((ProcessAttributes *)job->attributes);
}

/* In the system service, `pool_value` is a maximum for all users but root. A `task_value` of 0 means unset.
 */
static uint64_t choose_limit(const Task *task, uint64_t task_value, uint64_t pool_value) {
    bool is_ceiling = task->pool->context->system && task->owner->uid != 0;
    return task_value == 0 ? pool_value : is_ceiling ? MIN(task_value, pool_value) : task_value;
}

uint64_t job_get_timeout(const Task *task, const EffectiveSettings *effective, uint64_t task_usec,
                         uint64_t default_usec) {
    uint64_t usec =
        choose_limit(task, task_usec, SETTING_OF(effective, TASK_TIMEOUT).number ?: USEC_INFINITY);
    return task_usec == 0 && usec == USEC_INFINITY ? default_usec : usec;
}

uint64_t job_get_output_limit(const Task *task, const EffectiveSettings *effective, const TaskSpec *spec) {
    return choose_limit(task, spec->output_limit, SETTING_OF(effective, OUTPUT_LIMIT).number);
}

/* In ascending precedence: the caller's or default variables, the executor's, the task's, and EXECUTOR_*. */
static int make_environment(const Pool *pool, const EffectiveSettings *effective, const Identity *user,
                            const TaskSpec *spec, uint32_t slot_number, RunnerJob *job) {
    char *const *launcher = SETTING_OF(effective, LAUNCHER).strv;
    _cleanup_(buffer_clear) Buffer configured = {}, filtered = {}, daemon_variables = {};
    int r = strv_append_to_nulstr(SETTING_OF(effective, ENVIRONMENT).strv, &configured);
    if (r >= 0)
        r = buffer_printf(&daemon_variables, "EXECUTOR_NAME=%s%cEXECUTOR_SLOT=%u%c", pool->name, 0,
                          slot_number, 0);
    if (r >= 0 && job->task_id)
        r = buffer_printf(&daemon_variables, "EXECUTOR_TASK_ID=%" PRIu64 "%c", job->task_id, 0);
    if (r < 0)
        return r;

    /* Without inherited variables, `environment` may be the caller's whole environ. */
    if (spec->has_inherited_environment)
        r = launcher_filter_environment(launcher, &spec->inherited_environment, &job->environment);
    else if (spec->has_environment)
        r = launcher_filter_environment(launcher, &spec->environment, &filtered);
    else
        r = environment_overlay(&job->environment, &user->environment);

    const Buffer *layers[] = {&configured, spec->has_inherited_environment ? &spec->environment : &filtered,
                              &daemon_variables};
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(layers); i++)
        r = environment_overlay(&job->environment, layers[i]);
    return r;
}

/* A system account may have no home. */
static const char *choose_directory(const EffectiveSettings *effective, const TaskSpec *spec,
                                    const Identity *user) {
    const char *configured = SETTING_OF(effective, WORKING_DIRECTORY).text;
    if (spec->directory || (configured && configured[0]))
        return spec->directory ?: configured;
    return access(user->home, F_OK) < 0 && errno == ENOENT ? "/" : user->home;
}

/* In the system service it runs as `user_name` if that is given, else as `uid`. */
static int make_job(const Pool *pool, const EffectiveSettings *effective, uint64_t task_id,
                    const TaskSpec *spec, const char *user_name, uid_t uid, uint32_t slot_number,
                    RunnerJob *job, Error *error) {
    const Context *context = pool->context;
    _cleanup_(identity_clear) Identity looked_up = {};
    const Identity *user = context->system ? &looked_up : &context->self;
    RunnerCredentials *credentials = NULL;

    int r = context->system ? identity_look_up(user_name, uid, &looked_up, error) : 0;
    if (r >= 0 && context->system)
        r = identity_get_credentials(user, context->runners, &credentials, error);
    if (r < 0)
        return r;

    *job = (RunnerJob){
        .task_id = task_id,
        .credentials = credentials,
        .directory = strdup(choose_directory(effective, spec, user)),
        .input = spec->input,
        .fds = {-1, -1, -1, -1},
        .separate_stderr = spec->separate_stderr,
        .has_launcher = strv_length(SETTING_OF(effective, LAUNCHER).strv) > 0,
        .output_limit = SETTING_OF(effective, OUTPUT_LIMIT).number,
        .umask = spec->umask,
        .nice = (int)SETTING_OF(effective, NICE).integer,
        .timeout_usec = USEC_INFINITY,
        .grace_usec = SETTING_OF(effective, KILL_GRACE).number,
    };
    return job->directory ? make_environment(pool, effective, user, spec, slot_number, job) : -ENOMEM;
}

static int set_command(const Pool *pool, const EffectiveSettings *effective, const Buffer *command,
                       RunnerJob *job) {
    return launcher_append_command(SETTING_OF(effective, LAUNCHER).strv, command,
                                   runner_directory_get_program_directory(pool->context->runners),
                                   &job->argv);
}

static int set_attributes(const TaskSpec *spec, RunnerJob *job, Error *error) {
    if (spec->attributes.size == 0)
        return 0;
    ProcessAttributes *attributes = malloc(sizeof(*attributes));
    job->attributes = attributes;
    return attributes ? process_attributes_parse(&spec->attributes, attributes, error) : -ENOMEM;
}

int job_prepare_command(const Task *task, const EffectiveSettings *effective, const StoredJob *stored,
                        uint32_t slot_number, RunnerJob *job, Error *error) {
    const TaskSpec *spec = &stored->spec;
    int r = make_job(task->pool, effective, task->id, spec, NULL, task->owner->uid, slot_number, job, error);
    if (r < 0)
        return r;
    job->attempt = stored->attempt;
    job->timeout_usec = job_get_timeout(task, effective, spec->timeout_usec, USEC_INFINITY);
    job->output_limit = job_get_output_limit(task, effective, spec);
    job->exit_type =
        spec->has_exit_type ? spec->exit_type : (ExitType)SETTING_OF(effective, EXIT_TYPE).number;
    job->input_mode = spec->input_mode;
    return set_attributes(spec, job, error) ?: set_command(task->pool, effective, &stored->argv, job);
}

int job_prepare_worker(const Pool *pool, const EffectiveSettings *effective, uint32_t slot_number,
                       RunnerJob *job, Error *error) {
    _cleanup_(buffer_clear) Buffer command = {};
    int r = make_job(pool, effective, 0, &(TaskSpec){.umask = DEFAULT_UMASK},
                     SETTING_OF(effective, USER).text ?: "", 0, slot_number, job, error);
    if (r < 0)
        return r;
    job->attempt = 1;
    job->worker_name = pool->name;
    job->exit_type = EXIT_TYPE_MAIN;
    return strv_append_to_nulstr(SETTING_OF(effective, WORKER_COMMAND).strv, &command)
               ?: set_command(pool, effective, &command, job);
}
