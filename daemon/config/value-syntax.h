/* The syntax around a value in a configuration file: quotes, comments and continuation lines. */
#pragma once

#include "contract/settings.h"

/* Whether the text after the "=" ends in a backslash that is neither escaped nor part of a comment. */
bool config_value_is_continued(const SettingInfo *info, const char *text);

/* Removes from `text`, the part after "=", a trailing comment and the quotes around a value that is not a
 * list. Rejects ~, $HOME and similar, which are not expanded. The caller frees *ret. */
int config_value_extract(const SettingInfo *info, const char *text, char **ret, Error *error);
