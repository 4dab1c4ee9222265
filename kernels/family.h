/* The families of product kernel, and what is true of each. A problem goes to the first family in
 * use that takes it. Portable comes last, runs everywhere and takes all that have no gate.
 *
 * A family's row has two halves, so that planning links without CUDA: NAME_family and
 * NAME_dispatch, both in the folder NAME. */
#ifndef KERNELS_FAMILY_H
#define KERNELS_FAMILY_H

#include "kernels/common/arithmetic.h"
#include "kernels/layout.h"

#define FAMILIES(X) X(SM90, sm90) X(PORTABLE, portable)

// clang-format off
enum family_id {
#define X(NAME, name) FAMILY_##NAME,
    FAMILIES(X)
#undef X
    FAMILY_COUNT
};
// clang-format on

#define FAMILY_BIT(family) (1U << (family))

struct gpu_model {
    int multiprocessors;
    int quads; /* The clusters of four blocks that fit at once, which may leave some idle. */
    unsigned families; /* The FAMILY_BIT of each that is in use. */
};

/* A product kernel with one shape of tile. Each family numbers its own shapes. */
struct variant {
    enum family_id family;
    enum arithmetic arithmetic;
    int shape;
    const char *name;
};

enum {
    SHAPE_OPEN = -1 /* To be chosen when the whole grid is known. */
};

struct family {
    const struct variant *variants;
    int variant_count;

    /* What a multiply-add takes one multiprocessor of an H100, or 0 for an arithmetic that the
     * family lacks. */
    double product_ns[ARITHMETIC_COUNT];
    double decode_ns;     /* What it takes to load and decode one value of a quantised B. */
    double stage_wait_ns; /* The least that a tile takes for 128 bytes of k. */
    int32_t block_rows;   /* The most that one block computes. */

    /* Whether it takes this problem, which has a quantised B or a gate. It says the same of every
     * slice, and reads no address. May be NULL for any. */
    bool (*takes)(const struct problem *problem);

    /* As planner_layout. */
    struct layout_rule (*layout)(const struct problem *problem, enum operand operand);

    /* The depth of one split of k, or 0, for a dense slice that has too few tiles to fill the GPU.
     * It decides the bits. */
    uint32_t (*summation)(const struct gpu_model *gpu, const struct problem *problem,
                          struct slice_shape slice, int32_t most_splits);

    /* Problems share a grid only if this is equal. Where it is NULL, all have SHAPE_OPEN. */
    int (*shape)(const struct gpu_model *gpu, const struct problem *problem);
};

struct grid;
struct workspace;

/* `state` is the family's own, and starts NULL. Functions that return int return a cudaError_t. */
struct family_dispatch {
    int capability; /* The only GPUs that run it, such as 90; or 0 for all. */

    /* Readies the kernels on the current device, and adds to `gpu` what it learns of it. */
    int (*load)(struct gpu_model *gpu, void **state);
    void (*unload)(void *state); /* May be NULL. */

    /* Writes an entry for each task, and enqueues the grid. SHAPE_OPEN is replaced by the choice.
     */
    int (*start)(void *state, const struct gpu_model *gpu, struct grid *grid,
                 enum arithmetic arithmetic, int *shape);

    /* As kernels_check_tile_layout. May be NULL. */
    enum status (*check_tile_layout)(void *state, struct workspace *workspace, struct error *error);
};

#define X(NAME, name)                                                                              \
    extern const struct family name##_family;                                                      \
    extern const struct family_dispatch name##_dispatch;
FAMILIES(X)
#undef X

extern const struct family *const families[FAMILY_COUNT];

enum family_id family_of(const struct gpu_model *gpu, const struct problem *problem);

/* Whether some problem of the arithmetic goes to the family. */
bool family_gets(const struct gpu_model *gpu, enum family_id family, enum arithmetic arithmetic);

/* The variants of all families are numbered from 0, in the order of their tables. */
int variant_count(void);
const struct variant *variant_at(int number);

/* The number of the variant that has the family, arithmetic and shape of `like`, which must
 * exist. */
int variant_number(const struct variant *like);

#endif
