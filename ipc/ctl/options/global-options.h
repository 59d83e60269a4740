/* The options that every verb accepts. */
#pragma once

#include "executor-client.h"
#include "option.h"
#include "verb.h"

typedef struct GlobalOptions {
    ExecutorClientOptions connection;
    const char *executor; /* NULL without -e; the library then uses "default" */
    bool json;
    bool show_help, show_version, no_ask_password;
} GlobalOptions;

extern GlobalOptions global;
extern const Option global_option_table[];

/* Rejects options that conflict with each other or with `verb`, and applies --bus. Returns a status. */
int resolve_global_options(const Verb *verb);

bool uses_system_service(void);

/* Whether the target is the caller's own service at its default address. */
bool uses_user_service(void);
