#include <stdlib.h>
#include <string.h>

#include "tests/unit/core/caller.h"

enum {
    K = 250,
    N = 100,
    CLIENTS = 12,
    MAX_ROWS = 100
};

static float weights[K * N];

static void fill(float *values, size_t count, unsigned *seed)
{
    for (size_t i = 0; i < count; i++)
        values[i] = (float)rand_r(seed) / (float)RAND_MAX - 0.5F;
}

static struct view random_region(struct caller *caller, int64_t rows, int64_t cols, unsigned *seed,
                                 float **data)
{
    const struct view view = caller_region(caller, rows, cols, data);
    fill(*data, (size_t)(rows * cols), seed);
    return view;
}

/* A few kinds of problem on the one weight, so that some stack and some must not. */
static struct request random_request(struct caller *caller, unsigned *seed, float **d)
{
    static const int64_t heights[] = {1, 2, 7, 9, 20, MAX_ROWS};
    const int64_t m = heights[rand_r(seed) % 6];
    const int kind = rand_r(seed) % 4;
    float *input;
    const struct view a = random_region(caller, m, K, seed, &input);
    const struct view b = caller_put(caller, "weights", K, N, weights);
    struct request request = product_of(a, b, caller_region(caller, MAX_ROWS, N, d));
    request.compute.views[OPERAND_D].matrix.rows = m;
    request.compute.terms.alpha = kind == 1 ? 3 : 1;
    if (kind == 2) {
        request.compute.terms.beta = 2;
        request.compute.views[OPERAND_C] = random_region(caller, m, N, seed, &input);
        request.compute.views[OPERAND_SCALE_A] =
            random_region(caller, m % 2 ? 1 : m, 1, seed, &input);
    }
    if (kind == 3)
        request.compute.views[OPERAND_BIAS] = view_window(b, rand_r(seed) % 2, 0, 1, N);
    return request;
}

START_TEST(stacking_changes_no_bits)
{
    static float alone[CLIENTS][MAX_ROWS * N];
    unsigned seed = (unsigned)_i + 1;
    struct caller *callers[CLIENTS];
    struct request requests[CLIENTS];
    float *outputs[CLIENTS];
    fill(weights, (size_t)K * N, &seed);
    for (int i = 0; i < CLIENTS; i++) {
        callers[i] = caller_open("a");
        requests[i] = random_request(callers[i], &seed, &outputs[i]);
        const struct answer *answer = caller_send(callers[i], requests[i]);
        caller_settle(callers[i]);
        ck_assert_int_eq(answer->status, STATUS_OK);
        memcpy(alone[i], outputs[i], sizeof alone[i]);
        memset(outputs[i], 0, sizeof alone[i]);
    }
    ck_assert_uint_eq(rig_stats().devices[0].stacked_problems, 0);
    for (int i = 0; i < CLIENTS; i++)
        caller_send(callers[i], requests[i]);
    rig_settle(&rig);
    ck_assert_uint_ge(rig_stats().devices[0].stacked_problems, 2);
    for (int i = 0; i < CLIENTS; i++)
        ck_assert_mem_eq(outputs[i], alone[i], sizeof alone[i]);
}
END_TEST

static struct view small_integers(struct caller *caller, int64_t rows, int64_t cols, float **data)
{
    unsigned seed = (unsigned)(rows * cols);
    const struct view view = caller_region(caller, rows, cols, data);
    for (int64_t i = 0; i < rows * cols; i++)
        (*data)[i] = (float)(rand_r(&seed) % 7 - 3);
    return view;
}

START_TEST(slices_in_all_three_dimensions_add_up_to_the_product)
{
    const int64_t m = FAKE_SLICE_SIDE + 3, n = FAKE_SLICE_SIDE + 5, k = 2 * FAKE_SLICE_DEPTH + 1;
    struct caller *caller = caller_open("a");
    float *a, *b, *c, *d, *bias;
    struct request request =
        product_of(small_integers(caller, m, k, &a), small_integers(caller, k, n, &b),
                   caller_region(caller, m, n, &d));
    request.compute.views[OPERAND_C] = small_integers(caller, m, n, &c);
    request.compute.views[OPERAND_BIAS] = small_integers(caller, 1, n, &bias);
    request.compute.terms.alpha = 2;
    request.compute.terms.beta = 3;
    caller_send(caller, request);
    caller_settle(caller);
    for (int64_t i = 0; i < m * n; i++) {
        float sum = 0;
        for (int64_t at = 0; at < k; at++)
            sum += a[i / n * k + at] * b[at * n + i % n];
        require(d[i] == 2 * sum + 3 * c[i] + bias[i % n], "element %ld is %g", i, d[i]);
    }
}
END_TEST

START_TEST(one_large_problems_copies_overlap_its_products)
{
    rig.fake.skips_products = true;
    struct caller *caller = caller_open("a");
    float *data;
    const struct view a = caller_region(caller, 32768, 256, &data);
    caller_send(caller, product_of(a, view_window(a, 0, 0, 256, 256),
                                   caller_region(caller, 32768, 256, &data)));
    caller_settle(caller);
    ck_assert_uint_ge(rig.fake.overlaps, 4);
}
END_TEST

START_TEST(an_immutable_weight_is_repacked_once)
{
    struct caller *caller = caller_open("a");
    float *a, *d;
    for (int i = 0; i < K * N; i++)
        weights[i] = (float)i;
    struct view b = caller_put(caller, "weights", N, K, weights);
    b.matrix = matrix_transposed(&b.matrix);
    const struct request request =
        product_of(caller_region(caller, 1, K, &a), b, caller_region(caller, 1, N, &d));
    a[2] = 1;
    for (int i = 0; i < 3; i++) {
        caller_send(caller, request);
        caller_settle(caller);
    }
    ck_assert_float_eq(d[7], 7 * K + 2);
    ck_assert_uint_eq(rig.fake.writes, 1);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stacking and slicing");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, stacking_changes_no_bits, 0, 8);
    tcase_add_test(cases, slices_in_all_three_dimensions_add_up_to_the_product);
    tcase_add_test(cases, one_large_problems_copies_overlap_its_products);
    tcase_add_test(cases, an_immutable_weight_is_repacked_once);
    return suite;
}
