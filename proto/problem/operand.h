/* The operands of every request that computes, and what is true of each. Everything that checks,
 * sends, places, cuts or stacks them walks this table. */
#ifndef PROTO_PROBLEM_OPERAND_H
#define PROTO_PROBLEM_OPERAND_H

#include <stdbool.h>

/* What an operand's rows or columns run along. */
enum axis {
    AXIS_NONE, /* There is only one. */
    AXIS_M,
    AXIS_N,
    AXIS_K,
    AXIS_GROUPS
};

struct operand_traits {
    const char *name; /* In messages. */
    enum axis rows, cols;
    bool written;
    bool is_factor;  /* It must obey the device's layout rule. The others take any strides. */
    bool broadcasts; /* A vector that may be given as one value. */

    /* When it has a matrix for each group. */
    enum stacking {
        STACKS_NEVER,
        STACKS_IF_GIVEN, /* Or one matrix stands for all. */
        STACKS_IN_RAGGED_M,
        STACKS_IN_RAGGED_K
    } stacking;

    /* When it is used, if it is given. */
    enum use {
        USED_WITH_OUTPUT,
        USED_WITH_TERM, /* Neither alpha nor k is 0. */
        USED_WITH_BETA,
        USED_ALWAYS
    } use;

    /* The types of an operand of the epilogue. An int32 D never takes f32. */
    bool takes_d_type, takes_f32;
};

/* A row is X(NAME, field, traits...). The field has the same name in struct problem, in a kernel's
 * task, in gemmd_problem and in the wire's Problem. */
// clang-format off
#define EPILOGUE_OPERANDS(X)                                                                       \
    X(C, c, "C", AXIS_M, AXIS_N,                                                                   \
      .stacking = STACKS_IN_RAGGED_K, .use = USED_WITH_BETA, .takes_d_type = true)                 \
    X(BIAS, bias, "bias", AXIS_NONE, AXIS_N,                                                       \
      .stacking = STACKS_IF_GIVEN, .takes_d_type = true, .takes_f32 = true)                        \
    X(SCALE_A, scale_a, "scale_a", AXIS_M, AXIS_NONE,                                              \
      .broadcasts = true, .use = USED_WITH_TERM, .takes_f32 = true)                                \
    X(SCALE_B, scale_b, "scale_b", AXIS_NONE, AXIS_N,                                              \
      .broadcasts = true, .stacking = STACKS_IF_GIVEN, .use = USED_WITH_TERM, .takes_f32 = true)

#define OPERANDS(X)                                                                                \
    X(A, a, "A", AXIS_M, AXIS_K, .is_factor = true, .use = USED_WITH_TERM)                         \
    X(B, b, "B", AXIS_K, AXIS_N,                                                                   \
      .is_factor = true, .stacking = STACKS_IN_RAGGED_M, .use = USED_WITH_TERM)                    \
    EPILOGUE_OPERANDS(X)                                                                           \
    X(SIZES, sizes, "sizes", AXIS_NONE, AXIS_GROUPS, .use = USED_ALWAYS)                           \
    X(D, d, "D", AXIS_M, AXIS_N, .written = true, .stacking = STACKS_IN_RAGGED_K)

/* A top-k has a problem's operands, with the values in D, and this. */
#define TOPK_OPERANDS(X) X(BEST, ids, "ids", AXIS_M, .written = true)

/* Of an MLP or an expert layer. A weight may also be a list, with a matrix for each expert. */
#define LAYER_WEIGHTS(X)                                                                           \
    X(UP, up, "up", .is_factor = true)                                                             \
    X(GATE, gate, "gate", .is_factor = true)                                                       \
    X(DOWN, down, "down", .is_factor = true)                                                       \
    X(UP_BIAS, up_bias, .name = "up_bias")                                                         \
    X(GATE_BIAS, gate_bias, .name = "gate_bias")                                                   \
    X(DOWN_BIAS, down_bias, .name = "down_bias")

#define LAYER_OPERANDS(X)                                                                          \
    X(CHOICES, choices, "choices", .rows = AXIS_M)                                                 \
    X(ROUTING, weights, "weights", .rows = AXIS_M)                                                 \
    X(TOKENS, x, "x", .rows = AXIS_M, .is_factor = true)                                                \
    X(Y, y, "y", .rows = AXIS_M, .written = true)

#define TAKE_OPERANDS(X)                                                                           \
    X(TABLE, table, .name = "table")                                                               \
    X(IDS, ids, .name = "ids")                                                                     \
    X(ROWS, rows, "rows", .written = true)

/* Those of one kind of request stand together, with what it writes last. */
#define ALL_OPERANDS(X) OPERANDS(X) TOPK_OPERANDS(X) LAYER_WEIGHTS(X) LAYER_OPERANDS(X) TAKE_OPERANDS(X)

enum operand {
#define ROW(NAME, ...) OPERAND_##NAME,
    ALL_OPERANDS(ROW)
#undef ROW
    OPERAND_TOTAL
};

#define OPERAND_COUNT (OPERAND_D + 1)              /* Those of a problem. */
#define MOST_OPERANDS (OPERAND_Y - OPERAND_UP + 1) /* Of any request. */
#define MOST_OUTPUTS 2
// clang-format on

extern const struct operand_traits operand_traits[OPERAND_TOTAL];

static inline const char *operand_name(enum operand operand)
{
    return operand_traits[operand].name;
}

static inline const char *operand_list_name(enum operand operand)
{
    return operand == OPERAND_B ? "b_list" : operand_name(operand);
}

static inline bool operand_is_in_epilogue(enum operand operand)
{
    return operand > OPERAND_B && operand < OPERAND_SIZES;
}

#endif
