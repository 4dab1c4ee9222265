/* A session's uses of a tensor take effect in the order sent, with no wait between them. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/placement.h"

enum {
    TENSORS = 4,
    STEPS = 48, /* Each at most doubles a value, so f64 stays exact. */
    SHIFT = 7
};

/* A random program over square tensors, and a model of it on the host. Its weight moves each column
 * SHIFT to the right, which keeps the model cheap. */
struct program {
    gemmd *connection;
    int64_t side;
    size_t size_bytes;
    gemmd_view tensors[TENSORS], weight;
    double *models[TENSORS];
    double *buffers[STEPS],
        *expected[STEPS];      /* Of the steps that write from, or read to, the host. */
    gemmd_problem list[STEPS]; /* Problems that are not yet submitted. */
    gemmd_call *calls[STEPS];
    size_t list_count, call_count;
};

static gemmd_view create_square(const struct program *program)
{
    gemmd_view view = gemmd_matrix(GEMMD_F64, program->side, program->side, NULL);
    view.tensor = tensor_of_zeros(program->connection, GEMMD_F64, program->side, program->side);
    return view;
}

static void program_init(struct program *program, gemmd *connection, int64_t side)
{
    *program = (struct program){
        .connection = connection, .side = side, .size_bytes = side * side * sizeof(double)};
    for (int i = 0; i < TENSORS; i++) {
        program->tensors[i] = create_square(program);
        program->models[i] = sample_allocate(program->size_bytes, 1);
    }
    double *weight = sample_allocate(program->size_bytes, 1);
    for (int64_t i = 0; i < side; i++)
        weight[i * side + (i + SHIFT) % side] = 1;
    program->weight = create_square(program);
    assert_ok(gemmd_tensor_write(connection, program->weight.tensor, 0, weight, program->size_bytes,
                                 NULL));
    free(weight);
}

static void submit_list(struct program *program)
{
    if (program->list_count > 0)
        assert_ok(gemmd_matmul(program->connection, program->list, program->list_count,
                               &program->calls[program->call_count++]));
    program->list_count = 0;
}

/* d = a · weight + c, where c may be d. */
static void add_product(struct program *program, int a, int c, int d)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = program->tensors[a], problem.b = program->weight;
    problem.c = program->tensors[c], problem.d = program->tensors[d];
    problem.beta = 1;
    problem.priority = (gemmd_priority)((a + c) % 3);
    program->list[program->list_count++] = problem;

    const int64_t side = program->side;
    for (int64_t row = 0; row < side * side; row += side)
        for (int64_t j = 0; j < side; j++)
            program->models[d][row + j] =
                program->models[a][row + (j + side - SHIFT) % side] + program->models[c][row + j];
}

static void add_write(struct program *program, int step, int tensor, struct random *random)
{
    double *values = program->buffers[step] = sample_allocate(program->size_bytes, 1);
    for (int64_t i = 0; i < program->side * program->side; i++)
        program->models[tensor][i] = values[i] = (double)random_between(random, -3, 3);
    submit_list(program);
    assert_ok(gemmd_tensor_write(program->connection, program->tensors[tensor].tensor, 0, values,
                                 program->size_bytes, &program->calls[program->call_count++]));
}

static void add_read(struct program *program, int step, int tensor)
{
    program->buffers[step] = sample_allocate(program->size_bytes, 1);
    program->expected[step] = sample_allocate(program->size_bytes, 1);
    memcpy(program->expected[step], program->models[tensor], program->size_bytes);
    submit_list(program);
    assert_ok(gemmd_tensor_read(program->connection, program->tensors[tensor].tensor, 0,
                                program->buffers[step], program->size_bytes,
                                &program->calls[program->call_count++]));
}

static void add_step(struct program *program, int step, struct random *random)
{
    const int tensor = (int)random_between(random, 0, TENSORS - 1);
    if (step >= STEPS - TENSORS)
        add_read(program, step, STEPS - 1 - step);
    else if (step < 2 || random_one_in(random, 8))
        add_write(program, step, tensor, random);
    else if (random_one_in(random, 6))
        add_read(program, step, tensor);
    else
        add_product(program, (tensor + (int)random_between(random, 1, TENSORS - 1)) % TENSORS,
                    step % TENSORS, tensor);
    if (random_one_in(random, 3))
        submit_list(program);
}

static void program_check_and_fini(struct program *program)
{
    for (size_t i = 0; i < program->call_count; i++) {
        assert_ok(gemmd_call_wait(program->calls[i], -1));
        gemmd_call_free(program->calls[i]);
    }
    for (int step = 0; step < STEPS; step++) {
        for (int64_t i = 0; program->expected[step] && i < program->side * program->side; i++)
            require(program->buffers[step][i] == program->expected[step][i],
                    "step %d read %g, not %g", step, program->buffers[step][i],
                    program->expected[step][i]);
        free(program->buffers[step]);
        free(program->expected[step]);
    }
    for (int i = 0; i < TENSORS; i++)
        free(program->models[i]);
}

START_TEST(random_programs_act_as_if_run_step_by_step)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    struct random random = {random_test_seed() + _i};
    for (int turn = 0; turn < 12; turn++) {
        struct program program;
        program_init(&program, connection, turn ? random_between(&random, 8, 200) : 530);
        for (int step = 0; step < STEPS; step++)
            add_step(&program, step, &random);
        program_check_and_fini(&program);
    }
    gemmd_close(connection);
}

/* Two layers, of which the first writes the tensor that the second reads. */
struct chain {
    gemmd *connection;
    struct request first, second;
};

static void chain_init(struct chain *chain, enum transport transport)
{
    struct recipe first = recipe_plain(ELEMENT_BF16, 40, 72, 56);
    first.ragged = RAGGED_M, first.groups = 2, first.sizes = (int64_t[]){15, 25};
    first.bias = VECTOR_BY_GROUP, first.activation = ACTIVATION_GELU;
    recipe_set_places(&first, PLACE_TENSOR);
    const struct recipe second = recipe_plain(ELEMENT_BF16, 40, 24, 72);

    chain->connection = connection_open(&shared_daemon, transport);
    request_init(&chain->first, chain->connection, &first);
    request_init(&chain->second, chain->connection, &second);
    chain->second.problem.a = chain->first.problem.d;
}

static void chain_check_and_fini(struct chain *chain)
{
    request_check(&chain->first);
    matrix_copy(&chain->second.product.operands[OPERAND_A].matrix,
                &chain->first.product.operands[OPERAND_D].matrix);
    request_check(&chain->second);
    request_fini(&chain->first);
    request_fini(&chain->second);
    gemmd_close(chain->connection);
}

START_TEST(layers_chain_within_one_list)
{
    struct chain chain;
    chain_init(&chain, _i);
    const gemmd_problem list[] = {chain.first.problem, chain.second.problem};
    assert_ok(gemmd_matmul(chain.connection, list, 2, NULL));
    chain_check_and_fini(&chain);
}

enum failure {
    FAILS_ON_SHAPE,
    FAILS_IN_THE_LIBRARY,
    FAILS_ON_THE_DEVICE,
    FAILURE_COUNT
};

START_TEST(reads_fail_after_a_failed_write_until_the_next_write)
{
    struct chain chain;
    chain_init(&chain, _i / FAILURE_COUNT);
    gemmd_problem list[] = {chain.first.problem, chain.second.problem};
    gemmd_view *sizes = &list[0].sizes;
    if (_i % FAILURE_COUNT == FAILS_ON_SHAPE) {
        list[0].a.cols--;
    } else if (_i % FAILURE_COUNT == FAILS_IN_THE_LIBRARY) {
        list[0].a = gemmd_matrix(GEMMD_BF16, 40, 56, NULL);
    } else {
        sizes->tensor = tensor_of_zeros(chain.connection, GEMMD_INT32, 1, 2);
        sizes->offset = 0;
        assert_ok(
            gemmd_tensor_write(chain.connection, sizes->tensor, 0, (int32_t[]){15, 26}, 8, NULL));
    }

    gemmd_call *call;
    assert_ok(gemmd_matmul(chain.connection, list, 2, &call));
    assert_fails(gemmd_call_wait(call, -1), GEMMD_INVALID, "problem 0: ");
    assert_fails(gemmd_call_status(call, 1), GEMMD_DEPENDENCY, "last write failed");
    gemmd_call_free(call);

    uint16_t element;
    assert_fails(gemmd_matmul(chain.connection, &list[1], 1, NULL), GEMMD_DEPENDENCY,
                 "last write failed");
    assert_fails(gemmd_tensor_read(chain.connection, list[0].d.tensor, 0, &element, 2, NULL),
                 GEMMD_DEPENDENCY, "last write failed");

    request_reset(&chain.first);
    list[0] = chain.first.problem;
    assert_ok(gemmd_matmul(chain.connection, list, 2, NULL));
    chain_check_and_fini(&chain);
}

START_TEST(a_write_that_the_library_refused_is_mended_by_making_it_again)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    float values[4] = {3};
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_F32, 1, 1, NULL);
    problem.b = gemmd_matrix(GEMMD_F32, 1, 1, values);
    problem.d = problem.a;
    const gemmd_tensor tensor = problem.d.tensor = tensor_of_zeros(connection, GEMMD_F32, 1, 4);
    problem.d.offset = 1;
    assert_fails(gemmd_matmul(connection, &problem, 1, NULL), GEMMD_INVALID, "neither data");
    problem.a.data = values;
    assert_ok(gemmd_matmul(connection, &problem, 1, NULL));

    assert_fails(gemmd_tensor_write(connection, tensor, 8, NULL, 4, NULL), GEMMD_INVALID, "NULL");
    assert_fails(gemmd_tensor_read(connection, tensor, 0, values, 4, NULL), GEMMD_DEPENDENCY,
                 "last write failed");
    assert_ok(gemmd_tensor_write(connection, tensor, 8, &(float){5}, 4, NULL));
    assert_ok(gemmd_tensor_read(connection, tensor, 0, values, sizeof values, NULL));
    ck_assert_mem_eq(values, ((float[]){0, 9, 5, 0}), sizeof values);
    gemmd_close(connection);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("ordering");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_loop_test(cases, random_programs_act_as_if_run_step_by_step, 0, TRANSPORT_COUNT);
    tcase_add_loop_test(cases, layers_chain_within_one_list, 0, TRANSPORT_COUNT);
    tcase_add_loop_test(cases, reads_fail_after_a_failed_write_until_the_next_write, 0,
                        TRANSPORT_COUNT * FAILURE_COUNT);
    tcase_add_loop_test(cases, a_write_that_the_library_refused_is_mended_by_making_it_again, 0,
                        TRANSPORT_COUNT);
    return suite;
}
