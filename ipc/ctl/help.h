/* --help, generated from the verb and option tables. Both functions return 0. */
#pragma once

#include "options/verb.h"

int print_help(void);
int print_verb_help(const Verb *verb);
