/* The list of all verbs. */
#pragma once

#include "options/verb.h"

typedef struct VerbEntry {
    const Verb *verb;
    const char *group; /* its heading in --help */
} VerbEntry;

/* In the order of --help. The last entry has a NULL `verb`. */
extern const VerbEntry verb_table[];

/* Returns NULL if no verb has this `name`. */
const Verb *find_verb(const char *name);
