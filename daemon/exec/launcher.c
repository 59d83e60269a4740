#include "launcher.h"

#include <string.h>

#include "basic/argv.h"
#include "basic/cleanup.h"
#include "basic/strv.h"
#include "basic/text.h"
#include "runner/protocol/exec-escape.h"

/* The program may follow a wrapper such as env or nice. */
static bool uses_program(char *const *launcher, const char *name) {
    STRV_FOREACH(argument, launcher)
        if (strcmp(basename(*argument), name) == 0)
            return true;
    return false;
}

/* A launcher would parse a first argument such as --bind as its own option, and for srun a lone colon starts
 * another set of options. */
static bool has_launcher_syntax(const Buffer *command) {
    for (const char *argument = NULL; (argument = nulstr_next(command, argument));)
        if (strcmp(argument, ":") == 0 || (argument == command->data && argument[0] == '-'))
            return true;
    return false;
}

/* The launcher may start it on another machine, where only a shell is sure to exist. */
static int append_as_shell_line(const Buffer *command, Buffer *argv) {
    int r = buffer_printf(argv, "/bin/sh%c-c%cexec", 0, 0);
    for (const char *argument = NULL; r >= 0 && (argument = nulstr_next(command, argument));)
        r = buffer_append(argv, " ", 1) ?: argv_quote(argv, argument);
    return r < 0 ? r : buffer_append(argv, "", 1);
}

/* systemd-run expands $NAME in some versions and modes, and only those read $$ as a literal. So it gets no
 * dollar sign at all. */
static int append_escaped(const Buffer *command, const char *program_directory, Buffer *argv) {
    int r = buffer_printf(argv, "%s/" EXEC_PROGRAM_NAME "%c", program_directory, 0);
    return r < 0 ? r : exec_escape_append(argv, command);
}

int launcher_append_command(char *const *launcher, const Buffer *command, const char *program_directory,
                            Buffer *argv) {
    int r = strv_append_to_nulstr(launcher, argv);
    if (r < 0)
        return r;
    if (uses_program(launcher, "systemd-run") &&
        (memchr(command->data, '$', command->size) || has_launcher_syntax(command)))
        return append_escaped(command, program_directory, argv);
    if (launcher && launcher[0] && has_launcher_syntax(command))
        return append_as_shell_line(command, argv);
    return buffer_append(argv, command->data, command->size);
}

/* These select the cluster and the account. No allocation sets them. */
static char *const slurm_site_variables[] = {
    "SLURM_ACCOUNT",   "SLURM_CLUSTERS",  "SLURM_CONF", "SLURM_CONF_SERVER",
    "SLURM_JWT",       "SLURM_PARTITION", "SLURM_QOS",  "SLURM_RESERVATION",
    "SLURM_TIMELIMIT", "SLURM_WCKEY",     NULL,
};

static char *const slurm_prefixes[] = {"SLURM_", "SLURMD_", "SRUN_", "PMI_", "PMIX_", NULL};
static char *const slurm_count_prefixes[] = {"SLURM_NTASKS", "SLURM_NPROCS", "SLURM_NNODES",
                                             "SLURM_JOB_NUM_NODES", NULL};

static bool has_any_prefix(const char *assignment, char *const *prefixes) {
    STRV_FOREACH(prefix, prefixes)
        if (strncmp(assignment, *prefix, strlen(*prefix)) == 0)
            return true;
    return false;
}

static bool assigns_any(const char *assignment, char *const *names) {
    STRV_FOREACH(name, names)
        if (text_get_assigned_value(assignment, *name))
            return true;
    return false;
}

static bool is_inside_allocation(const Buffer *environment) {
    static char *const job_id_variables[] = {"SLURM_JOB_ID", "SLURM_JOBID", NULL};
    for (const char *assignment = NULL; (assignment = nulstr_next(environment, assignment));)
        if (assigns_any(assignment, job_id_variables))
            return true;
    return false;
}

/* srun reads an allocation's variables as options. It would start a copy of the command for each task of that
 * allocation, which may also have ended by then. */
int launcher_filter_environment(char *const *launcher, const Buffer *environment, Buffer *filtered) {
    if (!uses_program(launcher, "srun"))
        return environment->size > 0 ? buffer_append(filtered, environment->data, environment->size) : 0;

    char *const *prefixes = is_inside_allocation(environment) ? slurm_prefixes : slurm_count_prefixes;
    int r = 0;
    for (const char *assignment = NULL; r >= 0 && (assignment = nulstr_next(environment, assignment));)
        if (!has_any_prefix(assignment, prefixes) || assigns_any(assignment, slurm_site_variables))
            r = nulstr_append(filtered, assignment, strlen(assignment));
    return r;
}
