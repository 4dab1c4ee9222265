/* Arithmetic on sizes, and the failure to allocate one. */
#ifndef CLIENT_LIB_MEMORY_SIZES_H
#define CLIENT_LIB_MEMORY_SIZES_H

#include <stdint.h>

#include "proto/base/error.h"

static inline uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t round_up(uint64_t size, uint64_t unit)
{
    return (size + unit - 1) / unit * unit;
}

#define out_of_memory(error) failure((error), STATUS_NO_MEMORY, "the client is out of memory")

#endif
