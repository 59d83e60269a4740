/* What the scenarios and the machine that runs them know of each other. */
#pragma once

#include <stdbool.h>

typedef struct Scenario {
    const char *name;
    void (*run)(void);
} Scenario;

/* Ends with an empty one. */
extern const Scenario scenarios[];

/* One of 0 to n - 1. */
unsigned machine_choose(unsigned n);

void machine_require(bool holds, const char *condition);

#define require(condition) machine_require(condition, #condition)
