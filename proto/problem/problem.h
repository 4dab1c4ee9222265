/* A problem, as a device is asked to compute it, and how to take a part of one. */
#ifndef PROTO_PROBLEM_PROBLEM_H
#define PROTO_PROBLEM_PROBLEM_H

#include "proto/problem/coding.h"
#include "proto/problem/operand.h"
#include "proto/problem/sieve.h"

/* The numbers of these two are those of gemmd.proto and gemmd.h. */
enum activation {
    ACTIVATION_NONE,
    ACTIVATION_RELU,
    ACTIVATION_GELU,
    ACTIVATION_GELU_TANH,
    ACTIVATION_SILU,
    ACTIVATION_QUICK_GELU,
    ACTIVATION_COUNT
};

enum ragged {
    RAGGED_NONE,
    RAGGED_M,
    RAGGED_K,
    RAGGED_COUNT
};

enum {
    SCALE_BLOCK = 128
};

/* The first group whose size is negative or takes the total past the ragged dimension. */
struct ragged_fault {
    int32_t found;
    int32_t group;
    int64_t size;
};

/* A gate is a second B, with its own bias if B has one. Each has the type, shape and strides of the
 * first, and lies so many bytes from it. With the two sums, each with its bias, in f32:
 *
 *   v = activation(min(gate, limit));  v *= clamp(sum, ±limit) + offset
 *
 * A gated problem has A, in rows, and no other step of the epilogue. D has A's type, and its rows
 * obey A's layout rule. Only a device that says so takes one. */
struct gate {
    bool is_there;
    float limit, offset;
    int64_t b_shift_bytes, bias_shift_bytes;
    const int64_t *b_offsets;      /* Where B has them. */
    const struct coding *b_coding; /* Likewise. */

    /* Where not NULL, row i of A is the one that lies a_rows[i] rows from a.data. Device memory.
     * Those past the last ragged group are not read. */
    const int32_t *a_rows;
};

/*
 * D = activation(alpha * (A·B) * scale_a * scale_b + beta * C + bias), valid and not empty.
 *
 * With G = sizes.cols groups (at least 1):
 *
 *               dense   ragged M           ragged K
 *   a           m×k     m×k, rows cut      m×k, columns cut
 *   b           k×n     G of k×n           k×n, rows cut
 *   c, d        m×n     m×n, rows cut      G of m×n
 *   bias        1×n     G of 1×n           G of 1×n          D's type, f32 or A's 16 bits
 *   scale_a     m×1     m×1, rows cut      m×1               f32
 *   scale_b     1×n     G of 1×n           G of 1×n          f32
 *   sizes               1×G                1×G               int32 or int64
 *
 * An operand is absent when its `data` is NULL. One value for many is a stride of 0. A and B keep
 * their shapes and types when absent, and they are absent when alpha or k is 0; then the scales
 * are too. C is absent when beta is 0, and may be D itself. Rows of D past the last ragged-M group
 * become zero. A and B obey the device's layout rule; all others have any strides, and are aligned
 * to their element size only.
 *
 * The epilogue runs in f32, or in f64 for an f64 D, with one rounding for each step:
 *
 *   v = sum + carry;  v *= alpha;  v *= scale_a;  v *= scale_b;
 *   v = fma(beta, c, v);  v += bias;  v = activation(v);  d = v rounded to nearest even
 *
 * Steps whose operand is absent are left out. Without A and B, and for an empty ragged-K group, the
 * first line is v = 0. The carry is added in the sum's own type. An int32 D is
 * sum + carry + c + bias, wrapping. relu keeps a NaN.
 */
struct problem {
    __extension__ union {
        __extension__ struct {
#define X(NAME, field, ...) struct matrix field;
            OPERANDS(X)
#undef X
        };
        struct matrix operands[OPERAND_COUNT];
    };
    double alpha, beta;
    enum activation activation;
    enum ragged ragged;
    bool tf32;          /* f32 inputs may be cut to tf32. */
    bool row_invariant; /* A GPU's slices of k and its summation must not depend on m. */

    /* For fp8. With B = SCALE_BLOCK, scale_a is m×⌈k/B⌉ and scale_b is ⌈k/B⌉×⌈n/B⌉, of f32, f16,
     * bf16 or e8m0. They are no part of the epilogue: for each B of k, in order,
     * sum = fma(partial sum, scale_a * scale_b, sum) in f32. k and n are cut at multiples of B.
     */
    bool has_block_scales;

    /* The order of summation over k, as the device chose it from the problem alone. Given equal
     * values, an element's bits depend on its own row and column only: not on m, the layouts, the
     * tile or the rest of the launch. */
    uint32_t summation;

    /* Where D is one matrix: m×n raw sums over earlier pieces of k, in the sum's type. May be D
     * itself. */
    struct matrix carry;

    /* Ragged K only: the first `lead` of k belong to no group, and are not read. This lets a part
     * of a problem start at any k while A and B stay aligned. Where `sizes` is absent there is one
     * group, which has the rest. */
    int64_t lead;

    /* Ragged M only: where not NULL, weight g starts b_offsets[g] elements from b.data, and
     * b.group_stride is unused. Each is a multiple of the layout rule's alignment, and may be
     * negative. Host memory, valid until the problem has ended. */
    const int64_t *b_offsets;

    /* Where not NULL, B is a view of this quantised weight: it has A's type, obeys no layout rule,
     * and its `data` must not be read. Host memory, valid until the problem has ended. */
    const struct coding *b_coding;

    /* Ragged only: pinned host memory, zeroed beforehand. When a size is bad the device fills it,
     * stays inside the operands, and leaves D unspecified. */
    struct ragged_fault *fault;

    struct gate gate;

    /* For a dense problem with a D of f32 that is summed in one split, on a device that sifts. */
    struct sieve sieve;
};

/* A dense problem whose D is a stack is a batch. A device gets its products one by one. */
static inline int64_t problem_batch_count(const struct problem *problem)
{
    return !problem->ragged && problem->d.groups > 1 ? problem->d.groups : 1;
}

/* For a ragged problem. */
static inline enum axis problem_ragged_axis(const struct problem *problem)
{
    return problem->ragged == RAGGED_M ? AXIS_M : AXIS_K;
}

static inline int64_t problem_length(const struct problem *problem, enum axis axis)
{
    return axis == AXIS_M        ? problem->d.rows
           : axis == AXIS_N      ? problem->d.cols
           : axis == AXIS_K      ? problem->a.cols
           : axis == AXIS_GROUPS ? problem->sizes.cols
                                 : 1;
}

static inline bool problem_is_block_scale(const struct problem *problem, enum operand operand)
{
    return problem->has_block_scales && (operand == OPERAND_SCALE_A || operand == OPERAND_SCALE_B);
}

/* Whether the operand is applied to the finished sums. */
static inline bool problem_has_in_epilogue(const struct problem *problem, enum operand operand)
{
    return operand_is_in_epilogue(operand) && !problem_is_block_scale(problem, operand);
}

/* For a quantised B that is not empty: how many experts lie between the weights of two groups. */
static inline int64_t problem_expert_step(const struct problem *problem)
{
    const struct coding_terms *terms = &problem->b_coding->terms;
    return problem->ragged == RAGGED_M && problem->sizes.cols > 1
               ? problem->b.group_stride / terms->cols / terms->rows
               : 0;
}

/* Where `sizes` is in host memory. */
int64_t problem_group_size(const struct problem *problem, int64_t group);

/* Whether the operand has a matrix for each of this problem's groups. */
bool problem_stacks(const struct problem *problem, enum operand operand);

/* Cuts every operand that runs along the axis down to a range of it. */
void problem_narrow(struct problem *problem, enum axis axis, int64_t start, int64_t length);

/* Keeps some groups of a ragged problem. The caller narrows the ragged dimension to match. */
void problem_narrow_groups(struct problem *problem, int64_t first, int64_t count);

/* Makes it the dense problem of one group, which lies at `start` in the ragged dimension. */
void problem_take_group(struct problem *problem, int64_t group, int64_t start, int64_t size);

/* The same problem, with the gate's B and bias in the place of its own. */
struct problem problem_of_gate(const struct problem *problem);

/* Whether the epilogue only changes the sums' type. */
bool problem_is_plain(const struct problem *problem);

/* Leave out A·B with its scales, or all but A·B. */
void problem_drop_term(struct problem *problem);
void problem_drop_epilogue(struct problem *problem);

#endif
