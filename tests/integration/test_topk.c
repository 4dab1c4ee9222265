/* Top-k through the C API, against a full stable sort. Its inputs are small whole numbers, so the
 * scores are exact on any device, and tie often. */
#include <math.h>
#include <stdlib.h>
#include <sys/param.h>

#include "tests/support/placement.h"

enum {
    IDS = OPERAND_COUNT, /* Among a search's samples. */
    SAMPLE_COUNT,
    CASES = 14
};

static struct random chance;

/* It must not be moved. */
struct search {
    struct sample samples[SAMPLE_COUNT];
    struct placement placements[SAMPLE_COUNT];
    gemmd *connection;
    gemmd_problem problem;
    gemmd_view ids;
    uint64_t flags;
};

static void make(struct search *search, int which, enum element type, int64_t rows, int64_t cols)
{
    const struct matrix shape = {.type = type, .groups = 1, .rows = rows, .cols = cols};
    const bool is_output = which == OPERAND_D || which == IDS;
    sample_init(&search->samples[which], &shape,
                random_between(&chance, 0, (is_output ? LAYOUT_OUTPUT_COUNT : LAYOUT_COUNT) - 1));
    if (!is_output)
        sample_fill(&search->samples[which], &chance, true);
}

static gemmd_view place(struct search *search, int which)
{
    static const enum place inputs[] = {PLACE_MEMORY, PLACE_REGION, PLACE_TENSOR, PLACE_SET};
    static const enum place outputs[] = {PLACE_MEMORY, PLACE_MEMORY, PLACE_REGION, PLACE_TENSOR};
    if (!search->samples[which].buffer)
        return (gemmd_view){0};
    placement_init(&search->placements[which], search->connection, &search->samples[which],
                   which == OPERAND_D || which == IDS ? random_pick(&chance, outputs)
                                                      : random_pick(&chance, inputs));
    return search->placements[which].view;
}

/* Rising or falling scores, with some that are no ordinary number. */
static void fill_bias(const struct matrix *bias)
{
    static const double odd[] = {NAN, -NAN, INFINITY, -INFINITY, -0.0};
    const int64_t slope = random_between(&chance, -1, 1);
    for (int64_t col = 0; col < bias->cols; col++)
        sample_set(bias, 0, 0, col,
                   random_one_in(&chance, 50) ? random_pick(&chance, odd) : (double)(slope * col));
}

static void search_init(struct search *search, gemmd *connection, enum element type, int64_t m,
                        int64_t n, int64_t k)
{
    const enum element score = type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
    const int64_t depth = random_between(&chance, 1, m * n > 10000 ? 3 : 70);
    gemmd_problem *problem = &search->problem;
    *search = (struct search){.connection = connection, .problem = GEMMD_PROBLEM_INIT};
    make(search, OPERAND_A, type, m, depth);
    make(search, OPERAND_B, type, depth, n);
    make(search, OPERAND_D, score, m, k);
    make(search, IDS, ELEMENT_INT64, m, k);
    if (random_one_in(&chance, 2))
        make(search, OPERAND_SCALE_A, ELEMENT_F32, m, 1);
    if (random_one_in(&chance, 2))
        make(search, OPERAND_SCALE_B, ELEMENT_F32, 1, n);
    if ((problem->beta = random_one_in(&chance, 4)) != 0)
        make(search, OPERAND_C, score, m, n);
    if (random_one_in(&chance, 2)) {
        make(search, OPERAND_BIAS, score, 1, n);
        fill_bias(&search->samples[OPERAND_BIAS].matrix);
    }
    problem->alpha = random_one_in(&chance, 2) ? 1 : -0.5;
    problem->activation = random_one_in(&chance, 6) ? GEMMD_RELU : GEMMD_NO_ACTIVATION;
    search->flags = random_one_in(&chance, 2) ? GEMMD_SMALLEST : 0;
#define X(NAME, field, ...) problem->field = place(search, OPERAND_##NAME);
    OPERANDS(X)
#undef X
    search->ids = place(search, IDS);
}

static void search_fini(struct search *search)
{
    for (int which = 0; which < SAMPLE_COUNT; which++) {
        if (search->samples[which].buffer)
            placement_fini(&search->placements[which]);
        sample_fini(&search->samples[which]);
    }
}

static gemmd_status search_run(const struct search *search)
{
    return gemmd_topk(search->connection, &search->problem, &search->ids, search->flags, NULL);
}

/* ---- The reference */

static double get(const struct search *search, int which, int64_t row, int64_t col, double absent)
{
    const struct sample *sample = &search->samples[which];
    return sample->buffer ? sample_get(&sample->matrix, 0, row, col) : absent;
}

static double score_of(const struct search *search, int64_t row, int64_t col)
{
    double v = 0;
    for (int64_t i = 0; i < search->problem.a.cols; i++)
        v += get(search, OPERAND_A, row, i, 0) * get(search, OPERAND_B, i, col, 0);
    v *= search->problem.alpha * get(search, OPERAND_SCALE_A, row, 0, 1) *
         get(search, OPERAND_SCALE_B, 0, col, 1);
    v += get(search, OPERAND_C, row, col, 0) + get(search, OPERAND_BIAS, 0, col, 0);
    return search->problem.activation && v < 0 ? 0 : v;
}

struct entry {
    double cost; /* The lower the better. */
    int64_t id;
};

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    if (!isnan(a->cost) != !isnan(b->cost))
        return isnan(a->cost) ? 1 : -1;
    return a->cost < b->cost ? -1 : a->cost > b->cost ? 1 : (a->id > b->id) - (a->id < b->id);
}

static void check_row(const struct search *search, int64_t row, struct entry *entries)
{
    const double sign = search->flags & GEMMD_SMALLEST ? 1 : -1;
    const int64_t n = search->problem.b.cols;
    for (int64_t col = 0; col < n; col++)
        entries[col] = (struct entry){sign * score_of(search, row, col), col};
    qsort(entries, (size_t)n, sizeof *entries, compare_entries);
    for (int64_t i = 0; i < search->ids.cols; i++) {
        const double value = get(search, OPERAND_D, row, i, 0), id = get(search, IDS, row, i, 0);
        const double expected = sign * entries[i].cost;
        require(id == (double)entries[i].id && (isnan(expected) ? isnan(value) : value == expected),
                "row %ld, place %ld has %g at %g, not %g at %ld", row, i, value, id, expected,
                entries[i].id);
    }
}

static void search_check(struct search *search)
{
    struct entry *entries = sample_allocate((size_t)search->problem.b.cols, sizeof *entries);
    placement_pull(&search->placements[OPERAND_D]);
    placement_pull(&search->placements[IDS]);
    for (int64_t row = 0; row < search->ids.rows; row++)
        check_row(search, row, entries);
    require(sample_is_guarded(&search->samples[OPERAND_D]) &&
                sample_is_guarded(&search->samples[IDS]),
            "it wrote outside its outputs");
    free(entries);
}

/* ---- Tests */

START_TEST(random_searches_agree_with_a_stable_sort)
{
    static const enum element types[] = {ELEMENT_F16,  ELEMENT_BF16, ELEMENT_F32, ELEMENT_F64,
                                         ELEMENT_INT8, ELEMENT_E4M3, ELEMENT_E5M2};
    /* Several blocks, several rounds, more than a block's threads hold at once, and small ones. */
    static const int64_t most[][2] = {{2, 140000}, {600, 60}, {8, 6000}, {9, 9}, {40, 300}};
    gemmd *connection = connection_open(&shared_daemon, _i);
    chance.state = random_test_seed() * TRANSPORT_COUNT + (uint64_t)_i;
    for (int i = 0; i < (getenv("GEMMD_TEST_SAMPLE") ? 5 : CASES); i++) {
        const int64_t m = random_between(&chance, most[i % 5][0] / 2, most[i % 5][0]);
        const int64_t n = random_between(&chance, most[i % 5][1] / 2, most[i % 5][1]);
        const int64_t ks[] = {1, 10, random_between(&chance, 1, GEMMD_TOPK_LIMIT),
                              GEMMD_TOPK_LIMIT};
        const int64_t k = random_pick(&chance, ks);
        struct search search;
        search_init(&search, connection, types[(i + _i) % 7], m, n, MIN(k, n));
        assert_ok(search_run(&search));
        search_check(&search);
        search_fini(&search);
    }
    gemmd_close(connection);
}
END_TEST

static float numbers[3 * (GEMMD_TOPK_LIMIT + 1)], values[GEMMD_TOPK_LIMIT + 1];
static int64_t places[GEMMD_TOPK_LIMIT + 1];

static struct search plain_search(gemmd *connection, int64_t n, int64_t k)
{
    struct search search = {.connection = connection, .problem = GEMMD_PROBLEM_INIT};
    search.problem.a = gemmd_matrix(GEMMD_F32, 1, 3, numbers);
    search.problem.b = gemmd_matrix(GEMMD_F32, 3, n, numbers);
    search.problem.d = gemmd_matrix(GEMMD_F32, 1, k, values);
    search.ids = gemmd_matrix(GEMMD_INT64, 1, k, places);
    return search;
}

START_TEST(a_search_that_makes_no_sense_is_refused_with_the_values)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct search search = plain_search(connection, 2049, 2049);
    assert_fails(search_run(&search), GEMMD_INVALID, "k is 2049, but the limit is 2048");
    search = plain_search(connection, 4, 5);
    assert_fails(search_run(&search), GEMMD_INVALID, "k is 5, but B has 4 columns");
    search = plain_search(connection, 4, 2);
    search.problem.ragged = GEMMD_RAGGED_M;
    assert_fails(search_run(&search), GEMMD_INVALID, "of a dense product");
    search.problem.ragged = GEMMD_DENSE;
    search.problem.b.groups = 2;
    assert_fails(search_run(&search), GEMMD_INVALID, "one matrix as B, not a stack");
    search = plain_search(connection, 4, 2);
    search.problem.a.rows = 2;
    assert_fails(search_run(&search), GEMMD_INVALID, "A is 2x3 but D, the values, is 1x2");
    search = plain_search(connection, 4, 2);
    search.ids.cols = 1;
    assert_fails(search_run(&search), GEMMD_INVALID, "ids are int64 1x1, but must be int64 1x2");
    search.ids = (gemmd_view){0};
    assert_fails(search_run(&search), GEMMD_INVALID, "a top-k needs ids");
    search.flags = 8;
    assert_fails(search_run(&search), GEMMD_UNSUPPORTED, "the flags 0x8");
    search = plain_search(connection, 4, 2);
    search.flags = GEMMD_TF32;
    assert_fails(search_run(&search), GEMMD_INVALID, "go in the problem's flags");
    search = plain_search(connection, 4, 2);
    search.problem.flags = GEMMD_SMALLEST;
    assert_fails(search_run(&search), GEMMD_INVALID, "goes in gemmd_topk's own flags");
    gemmd_close(connection);
}
END_TEST

/* The daemon refuses the first three, and the library the last. */
START_TEST(a_refusal_fails_the_writes_of_both_outputs)
{
    static const char *const reasons[] = {"k is 2", "but its tensor has", "D overlaps ids",
                                          "flags"};
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct search search = plain_search(connection, _i == 0 ? 1 : 4, 2);
    gemmd_view *outputs[] = {&search.problem.d, &search.ids};
    for (int i = 0; i < 2; i++) {
        outputs[i]->data = NULL;
        outputs[i]->tensor = tensor_of_zeros(connection, outputs[i]->type, 1, 2);
    }
    search.ids.offset = _i == 1;
    if (_i == 2)
        search.problem.d.tensor = search.ids.tensor;
    search.flags = _i == 3 ? 8 : 0;
    assert_fails(search_run(&search), _i == 3 ? GEMMD_UNSUPPORTED : GEMMD_INVALID, reasons[_i]);
    for (int i = 0; i < 2; i++)
        assert_fails(gemmd_tensor_read(connection, outputs[i]->tensor, 0, values, 4, NULL),
                     GEMMD_DEPENDENCY, "last write failed");
    gemmd_close(connection);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("topk");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_loop_test(cases, random_searches_agree_with_a_stable_sort, 0, TRANSPORT_COUNT);
    tcase_add_test(cases, a_search_that_makes_no_sense_is_refused_with_the_values);
    tcase_add_loop_test(cases, a_refusal_fails_the_writes_of_both_outputs, 0, 4);
    return suite;
}
