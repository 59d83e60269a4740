/* Obtains polkit authorization for calls to the system service. */
#pragma once

#include "options/verb.h"

/* If `verb` may need polkit, routes `global.connection` through the bus, and with `is_interactive` starts a
 * password agent on the terminal. Call it after parsing the options and before creating the client. */
void authorize_prepare(const Verb *verb, bool is_interactive);
