/* A tensor of more than 2^31 elements, as each operand. Blocks of rows are checked at its start,
 * across element 2^31 and at its end. */
#include "tests/support/placement.h"

enum {
    WIDE = 1024,
    NARROW = 16,
    ROWS = (1 << 21) + WIDE,
    BLOCK_ROWS = 200,
    BLOCKS = 3
};

static const int64_t first_rows[BLOCKS] = {0, (1 << 21) - BLOCK_ROWS / 2, ROWS - BLOCK_ROWS};

static gemmd_view create_tall(gemmd *connection, int64_t cols)
{
    gemmd_view view = gemmd_matrix(GEMMD_BF16, ROWS, cols, NULL);
    view.tensor = tensor_of_zeros(connection, GEMMD_BF16, ROWS, cols);
    return view;
}

static void write_rows(gemmd *connection, gemmd_view tall, int64_t row, const struct matrix *from)
{
    assert_ok(gemmd_tensor_write(connection, tall.tensor, row * tall.cols * 2, from->data,
                                 matrix_bytes(from), NULL));
}

START_TEST(as_a_and_as_d)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct recipe recipe =
        recipe_plain(ELEMENT_BF16, BLOCK_ROWS, _i ? WIDE : NARROW, _i ? NARROW : WIDE);
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = create_tall(connection, recipe.k);
    problem.d = create_tall(connection, recipe.n);

    struct request blocks[BLOCKS];
    for (int i = 0; i < BLOCKS; i++, recipe.seed++) {
        request_init(&blocks[i], connection, &recipe);
        request_share_b(&blocks[i], &blocks[0].product, blocks[0].problem.b);
        write_rows(connection, problem.a, first_rows[i],
                   &blocks[i].product.operands[OPERAND_A].matrix);
    }
    problem.b = blocks[0].problem.b;
    assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    for (int i = 0; i < BLOCKS; i++) {
        const struct matrix *d = &blocks[i].product.operands[OPERAND_D].matrix;
        assert_ok(gemmd_tensor_read(connection, problem.d.tensor, first_rows[i] * recipe.n * 2,
                                    d->data, matrix_bytes(d), NULL));
        request_check(&blocks[i]);
        request_fini(&blocks[i]);
    }
    gemmd_close(connection);
}

START_TEST(as_a_stack_of_weights)
{
    static int32_t sizes[ROWS / WIDE] = {[ROWS / WIDE - 1] = BLOCK_ROWS};
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    const struct recipe recipe = recipe_plain(ELEMENT_BF16, BLOCK_ROWS, WIDE, WIDE);
    struct request request;
    request_init(&request, connection, &recipe);

    gemmd_view *b = &request.problem.b;
    *b = create_tall(connection, WIDE);
    write_rows(connection, *b, ROWS - WIDE, &request.product.operands[OPERAND_B].matrix);
    b->rows = WIDE, b->groups = ROWS / WIDE, b->group_stride = (int64_t)WIDE * WIDE;
    request.problem.ragged = GEMMD_RAGGED_M;
    request.problem.sizes = gemmd_matrix(GEMMD_INT32, 1, b->groups, sizes);
    request_run(&request);
    request_fini(&request);
    gemmd_close(connection);
}

Suite *test_suite(void)
{
    if (!test_device_is_gpu())
        test_skip_program("needs a GPU");
    Suite *suite = suite_create("huge tensor");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_loop_test(cases, as_a_and_as_d, 0, 2);
    tcase_add_test(cases, as_a_stack_of_weights);
    return suite;
}
