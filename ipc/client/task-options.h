/* Encodes commands and ExecutorTaskOptions into a Call. */
#pragma once

#include "call.h"

/* The sum of the strings' lengths, plus `overhead` for each. */
size_t strv_get_byte_size(char *const *strv, size_t overhead);

/* Fails the call with -ENOBUFS, naming `description`, if `size` exceeds `limit`. */
void call_check_size(Call *call, const char *description, size_t size, size_t limit);

/* Appends `strv` as an aay, or as the entry `name` of an open a{sv}. */
void call_append_strv(Call *call, char *const *strv);
void call_append_strv_option(Call *call, const char *name, const char *description, char *const *strv);

/* These append entries to an open a{sv}. */
void call_append_task_options(Call *call, const ExecutorTaskOptions *options);
void call_append_descriptors(Call *call, const ExecutorTaskOptions *options);

/* Appends the whole a{sv} of a call to a warm worker. */
void call_append_call_options(Call *call, const ExecutorTaskOptions *options);
