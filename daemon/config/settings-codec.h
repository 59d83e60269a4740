/* The stored form of settings: a nulstr of KEY=VALUE. */
#pragma once

#include "contract/settings.h"

/* Returns 0 or -ENOMEM. */
int settings_encode(const Settings *settings, Buffer *out);

/* Adds every valid entry of `text` to `settings`, and fails with the error of the last invalid one. */
int settings_decode(const Buffer *text, Settings *settings, Error *error);
