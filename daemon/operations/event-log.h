/* Logs finished tasks and changed settings. */
#pragma once

#include "core/registry.h"

void event_log_subscribe(Listener *listener, Registry *registry);
