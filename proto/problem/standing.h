/* The order of a top-k's scores, as whole numbers. It compiles as C and as device code. */
#ifndef PROTO_PROBLEM_STANDING_H
#define PROTO_PROBLEM_STANDING_H

#include <stdbool.h>
#include <stdint.h>

#ifdef __CUDACC__
#define STANDING_FUNCTION static __host__ __device__ __forceinline__
#else
#define STANDING_FUNCTION static inline
#endif

/* Takes the bits of an f32 or an f64, of `width` 32 or 64, and gives as many. The better score has
 * the lower standing. Both zeros have the same, and every NaN has the highest. */
STANDING_FUNCTION uint64_t standing_of(uint64_t bits, int width, bool smallest_first)
{
    const uint64_t sign = UINT64_C(1) << (width - 1), magnitude = bits & (sign - 1);
    const uint64_t infinity = width == 32 ? UINT64_C(0x7f800000) : UINT64_C(0x7ff0000000000000);
    /* With no branch, which scores of both signs would defeat. */
    const uint64_t direction = (bits >> (width - 1) ^ smallest_first) * 2 - 1;
    return magnitude > infinity ? sign + (sign - 1) : sign + direction * magnitude;
}

#endif
