/* The products that the self-test tries. */
#ifndef DAEMON_DEVICE_SELF_TEST_SCENARIO_H
#define DAEMON_DEVICE_SELF_TEST_SCENARIO_H

#include "kernels/problem.h"

struct typing {
    enum element a, b, d;
    bool tf32;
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
