/* Kernels on the mock, and problems for them, whose addresses nothing follows. */
#ifndef TESTS_UNIT_KERNELS_DISPATCH_LISTS_H
#define TESTS_UNIT_KERNELS_DISPATCH_LISTS_H

#include "kernels/kernels.h"
#include "tests/unit/kernels/dispatch/mock.h"
#include "tests/unit/kernels/shapes.h"

extern struct kernels *kernels;

/* Makes `kernels` on a fresh mock. close_kernels checks that they give everything back. */
void open_kernels(int capability, bool portable);
void close_kernels(void);

/* Gives the problem its layouts and summation, and addresses from which its number can be told. */
struct problem placed(struct problem problem, int number);
int number_of(const struct task *task);

/* A placed problem of any type, kind and layout, with m and n up to 2^bits. */
struct problem any_placed(unsigned *seed, int bits, int number);

/* Enqueues them, which must succeed. */
void enqueue(const struct problem *problems, size_t count);

/* Does that too, and runs the whole stream. */
void multiply(const struct problem *problems, size_t count);

static inline bool is_product(const struct mock_grid *grid)
{
    return grid->kernel == MOCK_SM90 || grid->kernel == MOCK_PORTABLE;
}

#endif
