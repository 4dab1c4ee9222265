/* Small random requests of the kinds that are no plain product. Their values are whole numbers, so
 * that the result is exact on any device. What goes wrong fails the test; offspring may use them.
 */
#ifndef TESTS_SUPPORT_ERRAND_H
#define TESTS_SUPPORT_ERRAND_H

#include "tests/support/placement.h"

enum errand_kind {
    ERRAND_MLP,
    ERRAND_MOE,
    ERRAND_TOPK,
    ERRAND_QUANTIZED,
    ERRAND_TAKE,

    /* Each is a `take`, from a set that is named for this process and is gone by then. */
    ERRAND_APPENDED,
    ERRAND_PAGED,  /* It has too many tensors to be listed when it is opened. */
    ERRAND_LOADED, /* For administrators. */
    ERRAND_KIND_COUNT
};

enum {
    ERRAND_OPERANDS = 8
};

/* It must not be moved. */
struct errand {
    gemmd *connection;
    struct random *random;
    gemmd_call *call; /* For the caller to wait for, and to free. */

    size_t count;
    struct sample samples[ERRAND_OPERANDS];
    struct sample expected[ERRAND_OPERANDS]; /* Zeroed for an input. */
    struct placement placements[ERRAND_OPERANDS];
    gemmd_tensor table;
};

/* Writes the file that ERRAND_LOADED loads, which must come first. */
void errand_write_checkpoint(const char *folder);

void errand_start(struct errand *errand, gemmd *connection, enum errand_kind kind,
                  struct random *random);

/* Once its call has succeeded. */
void errand_check(struct errand *errand);

void errand_fini(struct errand *errand);

#endif
