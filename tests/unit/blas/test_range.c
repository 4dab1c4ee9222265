/* Which products might raise a floating-point exception. */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "client/blas/product/range.h"
#include "tests/support/main.h"

static const struct {
    double a, b, c, alpha, beta;
    bool safe_in_f32, safe_in_f64;
} products[] = {
    {2, -3, 4, 1, 1, true, true},
    {0, -0.0, 0, 1, 1, true, true},
    {1e-12, 1e-12, 1e-25, 1, 1, true, true},
    {1e15, -1e15, 1e30, 1, 1, true, true},
    {NAN, 1, NAN, 1, 1, true, true},
    {1, 1, INFINITY, 1, 0, true, true},
    {1e20, -1e20, 0, 1, 0, false, true},
    {1e-20, -1e-20, 0, 1, 0, false, true},
    {1e20, 1, 0, 1e20, 0, false, true},
    {1e20, 1e20, 0, 1e-20, 0, false, true},
    {1, 1, 1e20, 1, 1e20, false, true},
    {1, 1, 1e-20, 1, 1e-20, false, true},
    {FLT_TRUE_MIN, 1, 0, 1, 0, false, true},
    {-INFINITY, 0, 0, 1, 0, false, false},
    {1, 1, INFINITY, 1, 1, false, false},
    {1, 1, 0, INFINITY, 0, false, false},
};

static void by_rows(struct pass *pass)
{
    for (int64_t row = pass->rows; row-- > 0;)
        pass->band(pass, row, row + 1);
}

/* A is 2x3, B is stored as 1x3 and C is 2x1, in rows of 4. Only their last elements are not 1. */
static bool is_safe(enum gemm_kind kind, int row)
{
    const double wide[3][8] = {{1, 1, 1, INFINITY, 1, 1, products[row].a},
                               {1, 1, products[row].b, INFINITY},
                               {1, INFINITY, INFINITY, INFINITY, products[row].c}};
    union {
        float f32[8];
        double f64[8];
    } data[3];
    for (int i = 0; i < 3 * 8; i++) {
        if (kind == SGEMM)
            data[i / 8].f32[i % 8] = (float)wide[i / 8][i % 8];
        else
            data[i / 8].f64[i % 8] = wide[i / 8][i % 8];
    }
    const struct gemm_input a = {&data[0], 4, BLAS_PLAIN}, b = {&data[1], 4, BLAS_TRANSPOSED};
    return range_is_safe(&(struct gemm){kind, BLAS_ROW_MAJOR, 2, 1, 3, products[row].alpha,
                                        products[row].beta, a, b, &data[2], 4, 0},
                         by_rows);
}

START_TEST(every_element_that_is_read_counts_and_no_other)
{
    ck_assert(is_safe(SGEMM, _i) == products[_i].safe_in_f32);
    ck_assert(is_safe(DGEMM, _i) == products[_i].safe_in_f64);
}

START_TEST(a_long_sum_can_overflow)
{
    enum {
        LENGTH = 1024
    };
    double values[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        values[i] = sqrt(DBL_MAX / LENGTH * 2);
    struct gemm_input input = {values, 1, BLAS_PLAIN};
    struct gemm gemm = {DGEMM, BLAS_ROW_MAJOR, 1, 1, 1, 1, 0, input, input, NULL, 1, 0};
    ck_assert(range_is_safe(&gemm, by_rows));
    gemm.k = LENGTH;
    ck_assert(!range_is_safe(&gemm, by_rows));
}

START_TEST(only_the_triangle_of_a_syrk_counts)
{
    const double a[2] = {1, 2};
    double c[4] = {1, INFINITY, 1, 1};
    struct gemm syrk = {
        DSYRK, BLAS_ROW_MAJOR, 2, 2, 1, 1, 1, {a, 1, BLAS_PLAIN}, {a, 1, BLAS_TRANSPOSED}, c,
        2,     BLAS_LOWER};
    ck_assert(range_is_safe(&syrk, by_rows));
    syrk.triangle = BLAS_UPPER;
    ck_assert(!range_is_safe(&syrk, by_rows));
}

START_TEST(imaginary_parts_count)
{
    double _Complex values[] = {1, 1, 1, 1, 1};
    if (_i > 0)
        values[_i - 1] = 1 + DBL_MAX * I;
    const struct gemm gemm = {ZGEMM,
                              BLAS_ROW_MAJOR,
                              1,
                              1,
                              1,
                              values[0],
                              values[1],
                              {&values[2], 1, BLAS_PLAIN},
                              {&values[3], 1, BLAS_CONJUGATED},
                              &values[4],
                              1,
                              0};
    ck_assert(range_is_safe(&gemm, by_rows) == (_i == 0));
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("range");
    TCase *cases = tcase_create("range");
    tcase_add_loop_test(cases, every_element_that_is_read_counts_and_no_other, 0,
                        sizeof products / sizeof *products);
    tcase_add_test(cases, a_long_sum_can_overflow);
    tcase_add_test(cases, only_the_triangle_of_a_syrk_counts);
    tcase_add_loop_test(cases, imaginary_parts_count, 0, 6);
    suite_add_tcase(suite, cases);
    return suite;
}
