/* A description of a product for tests, from which its operands are made. */
#ifndef TESTS_SUPPORT_RECIPE_H
#define TESTS_SUPPORT_RECIPE_H

#include "proto/problem/problem.h"
#include "tests/support/sample.h"

enum place {
    PLACE_MEMORY,
    PLACE_REGION,
    PLACE_TENSOR,
    PLACE_SET, /* An output, which cannot lie in a set, goes to a tensor. */
    PLACE_COUNT
};

/* How many values a bias or a scale has. */
enum vector {
    VECTOR_NONE,
    VECTOR_ONE, /* Scales only. */
    VECTOR_FULL,
    VECTOR_BY_GROUP /* The bias and B's scales of a ragged product. */
};

struct recipe {
    enum element a_type, b_type, d_type;
    int64_t m, n, k;
    bool tf32;

    enum ragged ragged;
    int64_t groups;
    const int64_t *sizes; /* NULL for random ones, with empty groups and some left over. */
    bool int64_sizes, b_list;

    double alpha, beta; /* C is given unless beta is 0. */
    bool c_is_d, f32_bias;
    enum vector bias, scale_a, scale_b;
    enum activation activation;

    enum layout layouts[OPERAND_COUNT];
    enum place places[OPERAND_COUNT];
    bool whole_numbers;
    uint64_t seed; /* Of the values, which are the same in any place and layout. */
};

/* A plain D = A·B of whole numbers, in rows, in the caller's memory. */
struct recipe recipe_plain(enum element type, int64_t m, int64_t n, int64_t k);

/* Each kind of input that products take, mixed fp8 and tf32 included, as a plain 1×1×1 product. */
enum {
    RECIPE_KIND_COUNT = 10
};
struct recipe recipe_of_kind(int kind);

/* Any valid product of that kind, with dimensions from 0 to `largest`. */
struct recipe recipe_random(struct random *random, int kind, int64_t largest);

/* Each draws one aspect anew. The second and third change no bit of the result. */
void recipe_shuffle_epilogue(struct recipe *recipe, struct random *random);
void recipe_shuffle_layouts(struct recipe *recipe, struct random *random);
void recipe_shuffle_places(struct recipe *recipe, struct random *random);

void recipe_set_places(struct recipe *recipe, enum place place);

/* One line, valid until this thread's next call. */
const char *recipe_describe(const struct recipe *recipe);

#endif
