/* Stands in for the CUDA runtime and for the functions that start kernels.
 *
 * Its stream is as late as a stream may be: a kernel runs only once the host waits for it. A
 * product then computes nothing, but keeps a copy of the table as it found it. */
#ifndef TESTS_UNIT_KERNELS_DISPATCH_MOCK_H
#define TESTS_UNIT_KERNELS_DISPATCH_MOCK_H

#include "kernels/common/kernel/helpers.h"
#include "kernels/sm90/kernel/start.h"

enum {
    MOCK_MULTIPROCESSORS = 132,
    MOCK_QUADS = 32,
    MOCK_MOST_GRIDS = 16384
};

/* Each is a letter, so that an order of grids is a string. */
enum mock_kernel {
    MOCK_UPLOAD = 'u',
    MOCK_SCAN = 's',
    MOCK_SM90 = 'H',
    MOCK_PORTABLE = 'P',
    MOCK_REDUCE = 'r'
};

struct mock_grid {
    enum mock_kernel kernel;
    bool early;
    int32_t count; /* Of tasks, or of a scan's items. */
    void *held;    /* Those, or for sm90 the whole table. */

    /* A product's. */
    enum arithmetic arithmetic;
    int32_t tile_count, blocks, stages, stage_bytes;
    struct sm90_cluster cluster;
    bool is_lean, has_sieve; /* One is sm90's, and the other portable's. */

    /* What it reads when it runs, and where an upload writes it. */
    const void *from;
    void *to;
    size_t size_bytes;
};

/* What the mock driver puts in a tensor map. */
struct mock_map {
    uint64_t base, extents[4], strides_bytes[4];
    uint32_t box[4], rank;
    bool tf32;
};

extern struct mock {
    int capability;
    int failing_call; /* Counted from 1, among `calls`. */
    bool unswizzled;  /* TMA lays a box out wrongly. */

    int calls;     /* Of those that can fail. */
    int resources; /* Allocations and events that are held. */
    int encodings, waits;
    int grid_count, ended_count;
    struct mock_grid grids[MOCK_MOST_GRIDS];
} mock;

void mock_reset(int capability);

/* Counts a call, and says whether it is the one to fail. */
bool mock_fails(void);

/* Runs the grids before number `end`. */
void mock_advance(int end);

/* The kernels enqueued so far. It lasts until the next call. */
const char *mock_order(void);

/* Of a product that has run, or a reduction. */
const struct task *mock_task(const struct mock_grid *grid, int32_t index);

/* Where TMA reads or writes for these coordinates, or 0 where they are outside the map. */
uint64_t mock_map_address(const struct mock_map *map, int64_t x, int64_t y, int64_t z, int64_t w);

#endif
