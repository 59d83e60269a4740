/* Compiles the command that the user typed into a template (contract/template.h). */
#pragma once

#include "basic/buffer.h"
#include "placeholder.h"

/* Without a placeholder, the item becomes the last argument. Applies --shell. Appends to `template`, and
 * returns a status. */
int compile_template(char *const *command, const ItemLayout *layout, Buffer *template);
