/* The products that the self-test tries. */
#ifndef DAEMON_DEVICE_SELF_TEST_SCENARIO_H
#define DAEMON_DEVICE_SELF_TEST_SCENARIO_H

#include "proto/problem/problem.h"

struct quantizing {
    enum format format;
    enum element data, scales;
    int block_rows, block_cols; /* 0 for the whole length. */
    bool has_zeros, has_g_idx, has_globals;
};

struct typing {
    enum element a, b, d;
    bool tf32;
    const struct quantizing *quantizing; /* Of B, or NULL. */
    enum element block_scales;           /* Of A; B's are f32. */
};

enum trait {
    /* The epilogue's operands, where D's type allows them. */
    WITH_C = 1 << 0,
    WITH_BIAS = 1 << 1,
    WITH_SCALES = 1 << 2,
    WITH_CARRY = 1 << 3,
    WITHOUT_PRODUCT = 1 << 4,
    IN_PLACE = 1 << 5,  /* C or the carry is D itself. */
    BROADCAST = 1 << 6, /* Scales have one value, and C one row. */
    F32_BIAS = 1 << 7,

    /* Layouts. A and B follow theirs where the device can read them so. */
    A_COLUMNS = 1 << 8,
    B_COLUMNS = 1 << 9,
    D_COLUMNS = 1 << 10,
    D_ODD = 1 << 11,      /* D, C and the rest are off alignment, with odd strides. */
    D_REVERSED = 1 << 12, /* Its strides are negative, and neither is 1. */
    SIZES_INT64 = 1 << 13,
    B_OFFSETS = 1 << 14, /* The weights lie in reverse order. */

    /* Values. Without NOISY they are small integers, and every step is exact. */
    NOISY = 1 << 15,
    NAN_NEIGHBOURS = 1 << 16, /* Every other group's inputs are NaN. */
    EVERY_CODE = 1 << 17,     /* Row i of an 8-bit A holds the byte i. */

    /* Lists. */
    TWINS = 1 << 18, /* They differ in m and layout only, so shared rows have equal bits. */
    MIXED_TYPES = 1 << 19,

    /* When to run it. */
    EACH_LAYOUT = 1 << 20, /* Otherwise A and B get one of their four in turn. */
    EACH_OUTPUT = 1 << 21, /* Otherwise only the usual typing of each input type is tried. */
    QUICK = 1 << 22,

    /* A quantised B is some of a larger weight, and mostly in whole chunks of codes. */
    ODD_WINDOW = 1 << 23,
    EVERY_OTHER_ROW = 1 << 24,
    TRANSPOSED_WEIGHT = 1 << 25,
    EACH_FORMAT = 1 << 26, /* Otherwise one is tried in turn. */
    ONLY_FORMATS = 1 << 27,

    GATED = 1 << 28,         /* For 16-bit inputs, where the device can. */
    ROWS_REVERSED = 1 << 29, /* A list gives the gated product its rows of A, from the last up. */
};

enum {
    SCENARIO_MOST_PROBLEMS = 40,
    SCENARIO_MOST_GROUPS = 1100,
    SCENARIO_SIZES = 8
};

struct scenario {
    const char *name;
    int m, n, k;
    unsigned traits;
    enum activation activation;
    enum ragged ragged;
    int groups;
    int sizes[SCENARIO_SIZES]; /* Repeated where there are more groups. */
    int problems;              /* Where more than 1, a list with shapes up to m, n and k. */
    struct typing typing;
};

/* Calls `visit` for each scenario, or for a few small ones, until it returns false. */
void scenarios_visit(bool quick, bool (*visit)(const struct scenario *scenario, void *context),
                     void *context);

/* Problem `index` of a scenario, as a scenario for one. */
struct scenario scenario_member(const struct scenario *scenario, int index);

/* Such as "edges bf16*bf16=f32 A:rows B:cols 130x70x33". */
void scenario_describe(const struct scenario *scenario, char *text, size_t size);

#endif
