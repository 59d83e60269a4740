/* Runs sd_bus_process() so that a connection survives memory exhaustion and every call gets a reply. */
#pragma once

#include <stdbool.h>
#include <systemd/sd-bus.h>

#define MESSAGES_PER_ITERATION 64 /* of one connection, in one iteration of the event loop */

/* One for each connection. */
typedef struct Dispatcher {
    sd_bus_message *unanswered_call; /* there was no memory for its reply */
    unsigned failure_count;          /* consecutive loop iterations that ended with -ENOMEM */
} Dispatcher;

/* As sd_bus_process(), but it may be called again after -ENOMEM. If there is an `unanswered_call`, this step
 * replies to it with NoMemory instead. */
int dispatcher_step(Dispatcher *dispatcher, sd_bus *bus);

/* Records `r`, the last result of dispatcher_step() in this iteration. Returns true if it is -ENOMEM and the
 * retry limit is not reached. */
bool dispatcher_record_result(Dispatcher *dispatcher, int r);

void dispatcher_clear(Dispatcher *dispatcher);

/* Marks `call` as one that its handler or sd-bus must answer within the current step. */
void dispatcher_begin_call(sd_bus_message *call);

/* Removes that mark: the handler has replied, or will reply later. */
void dispatcher_detach_call(void);

/* Adds an empty object at `path`. Call it for each ancestor of an object, from the root: if sd-bus creates a
 * parent itself and then has no memory for the child, it aborts when the connection is freed. */
int dispatcher_add_parent_object(sd_bus *bus, const char *path);
