#include "verb-table.h"

#include <string.h>

#include "options/verb.h"

/* clang-format off */
#define VERB_TABLE(ROW) \
    ROW(verb_submit, "Running commands") \
    ROW(verb_run, "Running commands") \
    ROW(verb_map, "Running commands") \
    ROW(verb_attach, "Running commands") \
    ROW(verb_call, "Running commands") \
    ROW(verb_tasks, "Tasks") \
    ROW(verb_wait, "Tasks") \
    ROW(verb_logs, "Tasks") \
    ROW(verb_cancel, "Tasks") \
    ROW(verb_kill, "Tasks") \
    ROW(verb_retry, "Tasks") \
    ROW(verb_promote, "Tasks") \
    ROW(verb_hold, "Tasks") \
    ROW(verb_release, "Tasks") \
    ROW(verb_edit, "Tasks") \
    ROW(verb_clean, "Tasks") \
    ROW(verb_create, "Settings") \
    ROW(verb_set, "Settings") \
    ROW(verb_show, "Settings") \
    ROW(verb_revert, "Settings") \
    ROW(verb_remove, "Settings") \
    ROW(verb_reload, "Settings") \
    ROW(verb_pause, "Run states") \
    ROW(verb_resume, "Run states") \
    ROW(verb_shutdown, "Run states") \
    ROW(verb_start, "Run states") \
    ROW(verb_prestart, "Run states") \
    ROW(verb_renew, "Run states") \
    ROW(verb_status, "Overview") \
    ROW(verb_list, "Overview") \
    ROW(verb_batches, "Overview") \
    ROW(verb_results, "Overview") \
    ROW(verb_top, "Overview") \
    ROW(verb_metrics, "Overview")
/* clang-format on */

#define DECLARE_VERB(verb, group) extern const Verb verb;
VERB_TABLE(DECLARE_VERB)

#define DEFINE_ENTRY(verb, group) {&(verb), group},
const VerbEntry verb_table[] = {VERB_TABLE(DEFINE_ENTRY){}};

const Verb *find_verb(const char *name) {
    for (const VerbEntry *entry = verb_table; entry->verb; entry++)
        if (strcmp(entry->verb->name, name) == 0)
            return entry->verb;
    return NULL;
}
