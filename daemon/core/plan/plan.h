/* A plan is what a request does, with no address in it: numbered slots, the copies that bring them
 * to the device and back, and the operations in between. It never changes once it is drafted.
 *
 * A matrix in a plan has UNPLACED as its `data`, or NULL if it is absent, and a site beside it.
 */
#ifndef DAEMON_CORE_PLAN_PLAN_H
#define DAEMON_CORE_PLAN_PLAN_H

#include "daemon/core/plan/outline.h"
#include "proto/base/hash_table.h"

struct slot {
    const char *name; /* In messages. */
    enum operand operand;
    int8_t plane;   /* Where that is quantised, or -1. */
    int32_t listed; /* Its place in its operand's list, or -1. */
    enum buffer_kind kind;
    bool written;
    bool may_be_output; /* It may be just the same elements as a written slot. */
    bool repacks;       /* It is read from a repacked replica. */

    struct matrix view;     /* What the request names. */
    struct matrix layout;   /* What lies at the slot's address: the view, unless it repacks. */
    struct extent extent;   /* The view's. */
    uint64_t output_offset; /* Of a written slot, in the output stream. */
};

struct site {
    uint32_t slot;
    bool in_rounds; /* Each round has its own rows of what starts here. */
    uint64_t offset_bytes;
};

struct move {
    struct copy copy;
    struct site to, from;
    double element_ns;
    bool banded; /* The operations work on some of its rows while others move. */
};

/* A quantised weight. Products point to its coding. */
struct coded {
    struct coding coding;
    struct site sites[PLANE_COUNT];
};

struct product {
    struct problem problem;
    struct site sites[OPERAND_COUNT];
    struct site gate_site, gate_bias_site, a_rows_site;
    uint32_t sources[OPERAND_COUNT]; /* In a whole plan, the slot that each is a copy of, or is. */

    /* In a batch, `problem` is the first product, and each later one lies so much further on. */
    int64_t later_count;
    int64_t batch_strides_bytes[OPERAND_COUNT];

    struct slice_shape slice; /* No larger than the problem. */
    struct matrix carry;      /* The raw sums of one slice, where k is cut. */
    struct site carry_site;
};

struct passage {
    struct pass pass;
    struct site sites[PASS_OPERAND_COUNT];
};

/* A product of which only each row's best are kept. Its D has the whole width, but room for only
 * `block_cols`: each block of so many columns is written there, and merged into the best.
 *
 * With a sieve, a block is quick once those before it have set high bars. So the first has only
 * `first_cols`, and the next ones grow. */
struct scan {
    struct product product;
    int64_t first_cols, block_cols;
    struct matrix bars, marks; /* Absent without a sieve. */
    struct site bars_site, marks_site;
    struct matrix values, ids;
    struct site values_site, ids_site;
    bool smallest_first;
};

/* It sees all that the operations before it wrote. */
struct operation {
    enum operation_kind {
        OPERATION_PRODUCT,
        OPERATION_COPY,
        OPERATION_PASS,
        OPERATION_SCAN,
    } kind;
    union {
        struct product product;
        struct move move;
        struct passage passage;
        struct scan scan;
    };
};

/* How a plan's notes begin. The sizes are there if the host checks them. */
struct notes {
    struct ragged_fault fault;
    struct index_fault index_fault;
    struct coding_fault coding_fault;
    int64_t sizes[];
};

/* A slot, as the operations see it. */
struct cargo {
    uint32_t slot;
    struct matrix matrix;
    struct site site;
};

enum {
    MOST_CARGO = 5
};

struct plan {
    const struct device *device;

    /* A run binds the first `bound_count`. Its scratch and its notes come after them. */
    struct slot *slots;
    uint32_t bound_count;
    uint64_t scratch_bytes, notes_bytes, output_bytes;

    struct move *moves; /* The uploads, and then the downloads. */
    uint32_t upload_count, download_count;
    struct operation *operations;
    uint32_t operation_count, coded_count;
    struct coded *coded;

    /* The operations are done once for each round of so many rows, or once if these are 0. The last
     * round ends with the last row, so it may do a few again. */
    int64_t round_rows, total_rows;

    /* A ragged plan's sizes may add up to the limit. Where `host_sizes` is present, one operation
     * copies them into the notes, and those after it wait until the host has checked them. */
    int64_t size_limit;
    struct matrix host_sizes;
    uint32_t sizes_operation;
    int64_t index_limit; /* How many things its indices choose among. */

    bool whole;         /* It has one compute step at most, which is a product. */
    bool has_lists;     /* A product has `b_offsets`, or a coding has offsets. */
    bool copies_planes; /* A coding points into its scratch. */
    bool moves_tensors; /* A move reads or writes an ordered buffer. */
    bool counts;        /* As a problem, in the stats. */
    double flops;
    uint64_t cost_ns;     /* Of that one step. */
    uint64_t moved_bytes; /* By its moves, with a short line counted as the bus takes it. */
    uint64_t stack_bytes; /* What it needs of an arena to be stacked; 0 when it cannot be. */

    /* See kin.h. */
    uint64_t kin; /* A hash of what its kin have in common, or 0 when it has none. */
    int64_t kin_rows;
    uint32_t cargo_count;
    struct cargo cargo[MOST_CARGO];

    /* For its cache. */
    struct hash_entry entry;
    struct list in_cache;
    uint64_t references;
    size_t size_bytes;
    struct outline *outline;
};

static inline uint32_t plan_scratch_slot(const struct plan *plan)
{
    return plan->bound_count;
}

static inline uint32_t plan_notes_slot(const struct plan *plan)
{
    return plan->bound_count + 1;
}

static inline uint32_t plan_slot_count(const struct plan *plan)
{
    return plan->bound_count + 2;
}

static inline int64_t plan_round_count(const struct plan *plan)
{
    return plan->round_rows ? (plan->total_rows - 1) / plan->round_rows + 1 : 1;
}

/* Of a whole plan that has an operation. */
static inline const struct product *plan_product(const struct plan *plan)
{
    return &plan->operations->product;
}

#endif
