/* Checks every kernel that a GPU would run against a reference. */
#ifndef DAEMON_DEVICE_CUDA_SELF_TEST_H
#define DAEMON_DEVICE_CUDA_SELF_TEST_H

#include <stdio.h>

#include "proto/error.h"

/* Prints a table to `out`, in a few seconds. A mismatch is STATUS_DEVICE_LOST; no such GPU is
 * STATUS_NOT_FOUND. */
enum status cuda_self_test(int ordinal, FILE *out, struct error *error);

#endif
