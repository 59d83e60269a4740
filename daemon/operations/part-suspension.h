/* Suspends a part, as Ctrl-Z does a shell's job: its running tasks get SIGSTOP, and the others are held.
 * Nothing is stored, so a new daemon continues the tasks that it adopts. Loop thread only. */
#pragma once

#include "core/part.h"

typedef struct PartSuspension {
    Part *part; /* a reference; NULL while inactive */
    sd_event_source *timer;
} PartSuspension;

/* Returns 0 or -ENOMEM. */
int part_suspension_start(PartSuspension *suspension, Part *part);

/* The part continues when its last suspension ends. Accepts an inactive one. */
void part_suspension_end(PartSuspension *suspension);
