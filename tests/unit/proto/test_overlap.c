#include <stdlib.h>

#include "proto/base/limits.h"
#include "proto/problem/overlap.h"
#include "tests/support/main.h"

enum {
    MEMORY_BYTES = 4096
};

static char memory[MEMORY_BYTES];
static struct overlap_search search;

static struct matrix random_matrix(unsigned *seed)
{
    static const enum element types[] = {ELEMENT_INT8, ELEMENT_F16, ELEMENT_F32};
    struct matrix matrix = {.type = types[rand_r(seed) % 3]};
    matrix.data = memory + MEMORY_BYTES / 2 + rand_r(seed) % 64;
    matrix.groups = 1 + rand_r(seed) % 3;
    matrix.rows = rand_r(seed) % 5;
    matrix.cols = 1 + rand_r(seed) % 4;
    matrix.group_stride = rand_r(seed) % 81 - 40;
    matrix.row_stride = rand_r(seed) % 31 - 15;
    matrix.col_stride = rand_r(seed) % 9 - 4;
    return matrix;
}

/* Marks its bytes, and says whether any was marked already. */
static bool mark(const struct matrix *matrix, bool marks[MEMORY_BYTES])
{
    const int64_t size = (int64_t)element_size(matrix->type);
    bool repeated = false;
    for (int64_t i = 0; i < matrix->groups * matrix->rows * matrix->cols * size; i++) {
        const int64_t element = i / size, line = element / matrix->cols;
        const int64_t index = line / matrix->rows * matrix->group_stride +
                              line % matrix->rows * matrix->row_stride +
                              element % matrix->cols * matrix->col_stride;
        bool *byte = &marks[(char *)matrix->data - memory + index * size + i % size];
        repeated |= *byte;
        *byte = true;
    }
    return repeated;
}

START_TEST(it_agrees_with_marking_every_byte)
{
    unsigned seed = 1;
    for (int round = 0; round < 20000; round++) {
        const struct matrix a = random_matrix(&seed), b = random_matrix(&seed);
        bool in_a[MEMORY_BYTES] = {0}, in_b[MEMORY_BYTES] = {0}, shared = false;
        search = (struct overlap_search){0};
        require(overlap_within(&search, &a) == mark(&a, in_a), "within, round %d", round);
        mark(&b, in_b);
        for (int i = 0; i < MEMORY_BYTES; i++)
            shared |= in_a[i] && in_b[i];
        require(overlap_between(&search, &a, &b) == shared, "between, round %d", round);
    }
}
END_TEST

START_TEST(windows_of_a_huge_matrix_are_settled_exactly)
{
    const int64_t side = 1000000, half = side / 2;
    const struct matrix all = {(void *)4096, ELEMENT_F64, 1, side, side, 0, side, 1};
    const struct matrix left = matrix_window(&all, 0, 0, side, half);
    const struct matrix right = matrix_window(&all, 1, half, side - 1, half);
    const struct matrix wider = matrix_window(&all, side - 1, half - 1, 1, half);
    const struct matrix flipped = matrix_transposed(&right);
    ck_assert(!overlap_within(&search, &all));
    for (int i = 0; i < LIMIT_GROUPS; i++)
        require(!overlap_between(&search, &left, &right), "weight %d", i);
    ck_assert(!overlap_between(&search, &left, &flipped));
    ck_assert(overlap_between(&search, &left, &wider));
    ck_assert_str_eq(overlap_doubt(&search), "");
}
END_TEST

START_TEST(one_problem_cannot_repeat_a_long_search)
{
    const struct matrix b = {(void *)4096, ELEMENT_INT8, 1, 843, 12, 0, 61212199, 16086427};
    const struct matrix d = {(void *)83997, ELEMENT_INT8, 1, 1157, 3, 0, 91263370, 51047556};
    search = (struct overlap_search){0};
    ck_assert(!overlap_between(&search, &b, &d));
    ck_assert(overlap_between(&search, &b, &d));
    ck_assert_str_ne(overlap_doubt(&search), "");
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("overlap");
    TCase *cases = tcase_create("overlap");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, it_agrees_with_marking_every_byte);
    tcase_add_test(cases, windows_of_a_huge_matrix_are_settled_exactly);
    tcase_add_test(cases, one_problem_cannot_repeat_a_long_search);
    suite_add_tcase(suite, cases);
    return suite;
}
