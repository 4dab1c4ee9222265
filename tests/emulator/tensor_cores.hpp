/* mma.sync and wgmma. Each instruction adds up its products exactly, and then rounds once. */
#ifndef TESTS_EMULATOR_TENSOR_CORES_HPP
#define TESTS_EMULATOR_TENSOR_CORES_HPP

#include <cstdint>

extern "C" {
#include "proto/problem/element.h"
}

namespace emulator
{

/* A lane's registers. An f32 input is tf32. */
struct mma_lane {
    void *sums;
    const void *a, *b[2];
};

void mma(element type, const mma_lane &own);

/* The first operand, which has 64 lines, is in `registers` or else in shared memory. */
struct wgmma_lane {
    uint32_t *sums;
    const uint32_t *registers;
    uint64_t descriptors[2];
    element types[2];
    bool transposed[2];
    int rows;
    bool accumulate;
};

/* Nothing is read or written until the wait, so a stage that is given up too soon spoils a sum. */
void wgmma_start(const wgmma_lane &own);
void wgmma_commit();
void wgmma_wait(int pending_groups);

} // namespace emulator

#endif
