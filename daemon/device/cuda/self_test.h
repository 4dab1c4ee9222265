/* Checks every kernel that a GPU would run against a reference. */
#ifndef DAEMON_DEVICE_CUDA_SELF_TEST_H
#define DAEMON_DEVICE_CUDA_SELF_TEST_H

#include <stdbool.h>
#include <stdio.h>

#include "proto/base/error.h"

/* Prints a table to `out`, in a few seconds. A mismatch is STATUS_DEVICE_LOST; no such GPU is
 * STATUS_NOT_FOUND. */
enum status cuda_self_test(int ordinal, FILE *out, struct error *error);

struct self_test_options {
    const char *variant;  /* Unless NULL, only variants with this in their name... */
    const char *scenario; /* ...and products with this in their description. */
    bool skip_copies, skip_native, skip_portable;
    bool quick;   /* A few small cases of each kernel, for compute-sanitizer. */
    bool verbose; /* Names each case before it runs. */
};

/* A part of the same. Builds without CUDA lack it. */
enum status cuda_self_test_part(int ordinal, const struct self_test_options *options, FILE *out,
                                struct error *error);

#endif
