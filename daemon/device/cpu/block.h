/* Computes one block of a problem on the calling thread. */
#ifndef DAEMON_DEVICE_CPU_BLOCK_H
#define DAEMON_DEVICE_CPU_BLOCK_H

#include <stdalign.h>

#include "daemon/device/cpu/walk.h"

/* One thread's room. OpenBLAS only ever sees these arrays, laid out in one way, so that its bits
 * cannot depend on the operands' strides or alignment. */
struct block_scratch {
    alignas(64) double a[BLOCK_SIDE * BLOCK_DEPTH];
    double b[BLOCK_SIDE * BLOCK_DEPTH];
    double sums[BLOCK_SIDE * BLOCK_SIDE];
    double values[BLOCK_SIDE * BLOCK_SIDE];
};

void block_run(const struct problem *block, struct block_scratch *scratch);

#endif
