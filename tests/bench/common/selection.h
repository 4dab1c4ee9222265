/* Which cases the words on a command line ask for. */
#ifndef TESTS_BENCH_COMMON_SELECTION_H
#define TESTS_BENCH_COMMON_SELECTION_H

#include <stdbool.h>
#include <stddef.h>

/* Marks in `chosen` the case whose name is `word`, or failing that all whose names start with it.
 * False if there is none. */
bool selection_add(const char *word, const char *const names[], size_t count, bool chosen[]);

#endif
