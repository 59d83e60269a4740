/* Formats batches and their items for display. The caller frees each result. */
#pragma once

#include "executor-client.h"

/* How a finished item ended: "exit status 2", "signal SIGSEGV", "timed out" or "cancelled (halt)". */
char *format_item_outcome(const ExecutorItemResult *item);

/* The item's fields, quoted for bash, and truncated to `width` columns. */
char *format_item_fields(const ExecutorItemResult *item, size_t width);

/* The arguments of a part's template, with the names of `columns`, and without flags and escapes. */
char **format_template_arguments(char *const *command_template, char *const *columns);

/* "OPTION LABEL", quoted for a suggested command. */
char *format_label_option(const char *option, const char *label);
