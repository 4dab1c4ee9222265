/* A strided batch of dense products as one problem. */
#include "tests/integration/library.h"

static struct random chance;

struct batch {
    struct sample samples[OPERAND_COUNT];
    gemmd_problem problem;
};

static gemmd_view *operand_view(gemmd_problem *problem, enum operand operand)
{
    gemmd_view *const views[OPERAND_COUNT] = {
#define X(NAME, field, ...) &problem->field,
        OPERANDS(X)
#undef X
    };
    return views[operand];
}

static gemmd_view view_in_memory(const struct matrix *matrix)
{
    gemmd_view view =
        gemmd_matrix((gemmd_type)matrix->type, matrix->rows, matrix->cols, matrix->data);
    view.row_stride = matrix->row_stride;
    view.col_stride = matrix->col_stride;
    view.groups = matrix->groups;
    view.group_stride = matrix->group_stride;
    return view;
}

/* The same view of a copy of its buffer, in an anonymous tensor or a set. */
static gemmd_view view_on_device(gemmd *connection, const struct sample *sample, bool in_set)
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_UINT8;
    array.rank = 1;
    array.shape = &(int64_t){(int64_t)sample->size_bytes};
    array.data = sample->buffer;
    gemmd_view view = view_in_memory(&sample->matrix);
    if (in_set) {
        assert_ok(gemmd_set_put(connection, "stack", &array, 1, 0, NULL, NULL));
        assert_ok(gemmd_tensor_open(connection, "stack", &view.tensor));
    } else {
        assert_ok(gemmd_tensor_create(connection, &array, &view.tensor));
    }
    view.offset =
        ((unsigned char *)view.data - sample->buffer) / (int64_t)element_size(sample->matrix.type);
    view.data = NULL;
    return view;
}

/* Each input is in any layout and place, and is now and then one matrix for all. */
static void add_operand(gemmd *connection, struct batch *batch, enum operand operand,
                        struct matrix shape)
{
    struct sample *sample = &batch->samples[operand];
    const bool is_input = operand != OPERAND_D;
    if (is_input && random_one_in(&chance, 5))
        shape.groups = 1;
    sample_init(sample, &shape,
                random_between(&chance, 0, (is_input ? LAYOUT_COUNT : LAYOUT_OUTPUT_COUNT) - 1));
    if (is_input)
        sample_fill(sample, &chance, false);
    const int64_t place = is_input ? random_between(&chance, 0, 3) : 0;
    *operand_view(&batch->problem, operand) = place < 2
                                                  ? view_in_memory(&sample->matrix)
                                                  : view_on_device(connection, sample, place == 3);
}

static void batch_init(gemmd *connection, struct batch *batch, const struct recipe *recipe)
{
    *batch = (struct batch){.problem = GEMMD_PROBLEM_INIT};
    const int64_t count = recipe->groups, m = recipe->m, n = recipe->n, k = recipe->k;
    const enum element d = recipe->d_type;
    const struct matrix shapes[OPERAND_COUNT] = {
        [OPERAND_A] = {NULL, recipe->a_type, count, m, k, 0, 0, 0},
        [OPERAND_B] = {NULL, recipe->b_type, count, k, n, 0, 0, 0},
        [OPERAND_C] = {NULL, d, count, m, n, 0, 0, 0},
        [OPERAND_BIAS] = {NULL, d, count, 1, n, 0, 0, 0},
        [OPERAND_SCALE_A] = {NULL, d == ELEMENT_INT32 ? ELEMENT_NONE : ELEMENT_F32, count, m, 1, 0,
                             0, 0},
        [OPERAND_SCALE_B] = {NULL, d == ELEMENT_INT32 ? ELEMENT_NONE : ELEMENT_F32, count, 1, n, 0,
                             0, 0},
        [OPERAND_D] = {NULL, d, count, m, n, 0, 0, 0}};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (shapes[operand].type && (!operand_is_in_epilogue(operand) || random_one_in(&chance, 2)))
            add_operand(connection, batch, operand, shapes[operand]);
    batch->problem.beta = batch->problem.c.type ? 1 : 0;
    batch->problem.flags = recipe->tf32 ? GEMMD_TF32 : 0;
}

static gemmd_problem one_of(gemmd_problem problem, int64_t index)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        gemmd_view *view = operand_view(&problem, operand);
        view->offset += view->groups > 1 ? index * view->group_stride : 0;
        view->groups = view->group_stride = 0;
    }
    return problem;
}

static void check_against_each_alone(gemmd *connection, const struct recipe *recipe)
{
    struct batch batch;
    batch_init(connection, &batch, recipe);
    struct sample *together = &batch.samples[OPERAND_D], alone;
    sample_init_copy(&alone, together);
    const int64_t before = stats_number(connection, "problems");
    assert_ok(gemmd_matmul(connection, &batch.problem, 1, NULL));
    ck_assert_int_eq(stats_number(connection, "problems"), before + 1);

    batch.problem.d.data = alone.matrix.data;
    for (int64_t i = 0; i < recipe->groups; i++) {
        const gemmd_problem one = one_of(batch.problem, i);
        assert_ok(gemmd_matmul(connection, &one, 1, NULL));
    }
    ck_assert_msg(sample_same_bits(together, &alone) && sample_is_guarded(together), "%s",
                  recipe_describe(recipe));
    sample_fini(&alone);
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        sample_fini(&batch.samples[operand]);
}

START_TEST(each_product_has_the_bits_that_it_has_alone)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    chance = (struct random){random_test_seed() + (uint64_t)_i};
    for (int round = 0; round < 10 * RECIPE_KIND_COUNT; round++) {
        struct recipe recipe = recipe_of_kind(round % RECIPE_KIND_COUNT);
        recipe.groups = random_between(&chance, 2, 9);
        recipe.m = random_between(&chance, 0, 40);
        recipe.n = random_between(&chance, 0, 40);
        recipe.k = random_between(&chance, 0, 40);
        check_against_each_alone(connection, &recipe);
    }
    gemmd_close(connection);
}

START_TEST(long_products_and_long_batches_are_cut_into_steps)
{
    static const int64_t shapes[][4] = {{3, 1100, 600, 600}, {3, 8, 8, 200000}, {1500, 3, 5, 7}};
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    chance = (struct random){random_test_seed() + (uint64_t)_i};
    struct recipe recipe = recipe_plain(ELEMENT_F32, shapes[_i][1], shapes[_i][2], shapes[_i][3]);
    recipe.groups = shapes[_i][0];
    check_against_each_alone(connection, &recipe);
    gemmd_close(connection);
}

static gemmd_view stack_of(float *values, int64_t count, int64_t stride)
{
    gemmd_view view = scalar(values);
    view.groups = count;
    view.group_stride = stride;
    return view;
}

START_TEST(c_may_be_d_and_stacks_must_agree)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    float a[] = {1, 2, 3}, d[] = {10, 20, 30, 40};
    gemmd_problem problem = doubling(stack_of(a, 3, 1), stack_of(d, 3, 1));
    problem.c = problem.d;
    problem.beta = 1;
    assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    ck_assert(d[0] == 12 && d[1] == 24 && d[2] == 36 && d[3] == 40);

    problem.c = stack_of(d + 1, 3, 1);
    assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_INVALID, "D overlaps C");
    problem = doubling(stack_of(a, 2, 1), stack_of(d, 3, 1));
    assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_INVALID,
                 "A is a stack of 2 but D is a stack of 3");
    problem = doubling(stack_of(a, 3, 1), stack_of(d, 3, 0));
    assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_INVALID, "D overlaps itself");
    problem = doubling(stack_of(a, 3, 1), scalar(d));
    assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_INVALID, "A is a stack of 3");
    gemmd_close(connection);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("batches");
    TCase *cases = shared_daemon_cases(suite, NULL);
    add_transport_test(cases, each_product_has_the_bits_that_it_has_alone);
    tcase_add_loop_test(cases, long_products_and_long_batches_are_cut_into_steps, 0, 3);
    add_transport_test(cases, c_may_be_d_and_stacks_must_agree);
    return suite;
}
