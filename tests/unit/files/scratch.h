/* Files for the tests of files. What goes wrong fails the test. */
#ifndef TESTS_UNIT_FILES_SCRATCH_H
#define TESTS_UNIT_FILES_SCRATCH_H

#include "proto/files/load.h"
#include "tests/support/main.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

/* Adds cases that each run in a new, empty working directory. */
TCase *scratch_cases(Suite *suite);

void scratch_write(const char *path, const void *data, size_t size_bytes);
void scratch_write_text(const char *path, const char *text);

/* The whole file and a NUL, valid until the next call. */
char *scratch_read(const char *path, size_t *size_bytes);

/* The number of files that match a shell pattern. */
size_t scratch_count(const char *pattern);

/* Expects the load to fail with a message that holds `text`. */
void assert_refused(const char *path, const struct load_options *options, const char *text);

/* A finished checkpoint of the tensors `names`, which NULL ends. They have various types and
 * ranks, and bytes that follow from `seed`. */
struct checkpoint checkpoint_sample(const char *const *names, unsigned seed);

void assert_same_checkpoint(const struct checkpoint *got, const struct checkpoint *expected);

#endif
