/* Which problems of a call share memory that one writes, against a map of the bytes. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/memory/clash.h"
#include "tests/support/main.h"
#include "tests/support/sample.h"

enum {
    PROBLEMS = 6,
    CLAIMS = 2 * PROBLEMS,
    MEMORY_BYTES = 1 << 14,
    ROUNDS = 4000,
    MANY = 200000
};

static char memory[MEMORY_BYTES];

/* Strides are mostly a few shared ones, as they are among windows of one array. */
static struct matrix draw_matrix(struct random *random, int64_t spread_bytes)
{
    static const enum element types[] = {ELEMENT_INT8, ELEMENT_BF16, ELEMENT_BF16, ELEMENT_BF16};
    static const int64_t row_strides[] = {32, 32, 32, 32, 32, -32, 64, 0, 7};
    static const int64_t col_strides[] = {1, 1, 1, 1, -1, 4};
    return (struct matrix){.data =
                               memory + MEMORY_BYTES / 2 + random_between(random, 0, spread_bytes),
                           .type = random_pick(random, types),
                           .groups = random_between(random, 1, 2),
                           .rows = random_between(random, 1, 4),
                           .cols = random_between(random, 1, 3),
                           .group_stride = 512,
                           .row_stride = random_pick(random, row_strides),
                           .col_stride = random_pick(random, col_strides)};
}

/* Sets the bit at each byte of the matrix, and gives the bits that were there. */
static unsigned paint(uint16_t *map, const struct matrix *matrix, unsigned bit)
{
    unsigned seen = 0;
    for (int64_t i = 0; i < matrix->groups * matrix->rows * matrix->cols; i++) {
        const struct matrix group = matrix_group(matrix, i / matrix->cols / matrix->rows);
        const char *element =
            matrix_window(&group, i / matrix->cols % matrix->rows, i % matrix->cols, 1, 1).data;
        for (size_t byte = 0; byte < element_size(matrix->type); byte++) {
            seen |= map[element - memory + byte];
            map[element - memory + byte] |= bit;
        }
    }
    return seen;
}

/* Claim 2p is problem p's D, and the next its A. Gives the bits of those that clash with either. */
static unsigned rivals_of(uint16_t *map, const struct claim *claims, size_t problem)
{
    const unsigned outputs = 0x5555, own = 3U << 2 * problem;
    return (paint(map, &claims[2 * problem].matrix, 0) |
            (paint(map, &claims[2 * problem + 1].matrix, 0) & outputs)) &
           ~own;
}

START_TEST(exactly_those_that_share_a_written_byte_clash)
{
    struct random random = {random_test_seed()};
    int found = 0;
    for (int round = 0; round < ROUNDS; round++) {
        uint16_t map[MEMORY_BYTES] = {0};
        struct claim claims[CLAIMS], spoiled[CLAIMS];
        struct clash clashes[PROBLEMS] = {0};
        for (int i = 0; i < CLAIMS; i++) {
            claims[i] = (struct claim){.matrix = draw_matrix(&random, round % 2 ? 56 : 3000),
                                       .problem = i / 2,
                                       .operand = i % 2 ? OPERAND_A : OPERAND_D};
            paint(map, &claims[i].matrix, 1U << i);
        }
        clashes_find(memcpy(spoiled, claims, sizeof claims), CLAIMS, clashes);
        for (size_t i = 0; i < PROBLEMS; i++) {
            const struct clash *clash = &clashes[i];
            const unsigned rivals = rivals_of(map, claims, i);
            const size_t named = 2 * clash->other_problem + (clash->other_operand == OPERAND_A);
            require(clash->found ? rivals >> named & 1 : !rivals, "round %d, problem %zu", round,
                    i);
            found += clash->found;
        }
    }
    ck_assert(found > ROUNDS && found < (PROBLEMS - 1) * ROUNDS);
}
END_TEST

/* Comparing each pair would take minutes. */
static const struct {
    int64_t step, row_stride, col_stride;
    bool clash;
} batches[] = {
    {1, 2 * (int64_t)MANY, MANY, false}, /* The batch is the innermost axis. */
    {2, 2 * (int64_t)MANY, 1, false},    /* Blocks of columns. */
    {4, 2, 1, false},
    {0, 2, 1, true},
};

START_TEST(a_long_batch_is_judged_whatever_its_layout)
{
    float *values = sample_allocate(MANY, sizeof(float[4]));
    struct claim *claims = sample_allocate(MANY, sizeof *claims);
    struct clash *clashes = sample_allocate(MANY, sizeof *clashes);
    for (int64_t i = 0; i < MANY; i++)
        claims[i] = (struct claim){.matrix = {values + i * batches[_i].step, ELEMENT_F32, 1, 2, 2,
                                              0, batches[_i].row_stride, batches[_i].col_stride},
                                   .problem = i,
                                   .operand = OPERAND_D};
    clashes_find(claims, MANY, clashes);
    for (int i = 0; i < MANY; i++)
        require(clashes[i].found == batches[_i].clash, "problem %d", i);
    free(values);
    free(claims);
    free(clashes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("clash");
    TCase *cases = tcase_create("clash");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, exactly_those_that_share_a_written_byte_clash);
    tcase_add_loop_test(cases, a_long_batch_is_judged_whatever_its_layout, 0,
                        sizeof batches / sizeof *batches);
    suite_add_tcase(suite, cases);
    return suite;
}
