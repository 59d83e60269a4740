/* executord --check-config */
#pragma once

#include <stdbool.h>

/* Prints the errors and warnings, and returns the exit status. It changes nothing, and needs no daemon. */
int config_check_run(bool system);
