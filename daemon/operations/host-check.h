/* Checks that this machine has what a setting names. It may block on NSS and on file systems, so only
 * --check-config uses it; the daemon finds these errors when it starts a task. */
#pragma once

#include "config/effective-settings.h"
#include "core/context.h"

/* Fails if no task could start with setting `id` of `effective`, or if that names an unknown user or group.
 */
int host_check_setting(const Context *context, const EffectiveSettings *effective, SettingId id,
                       Error *error);
