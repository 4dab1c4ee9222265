/* The main job on a real model: eight processes multiply rows of an embedding table by one
 * published feed-forward weight, a few rows at a time. tests/real_input/extract.py fetches the
 * matrices. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proto/files/load.h"
#include "proto/problem/number.h"
#include "tests/support/placement.h"

enum {
    CLIENTS = 8,
    PASSES = 10
};

static struct sample rows, weight; /* In bf16. The weight is stored n×k. */
static char weight_name[300];

static void load(struct sample *sample, const char *name)
{
    char path[PATH_MAX];
    struct checkpoint file = {0};
    struct error error;
    snprintf(path, sizeof path, "%s/%s", getenv("GEMMD_TEST_REAL_INPUT"), name);
    require(load_checkpoint(path, NULL, &file, &error) == STATUS_OK, "%s", error.message);
    const struct shape *shape = &file.arrays[0].shape;
    ck_assert_int_eq(shape->rank, 2);
    sample_init(
        sample,
        &(struct matrix){
            .type = ELEMENT_BF16, .groups = 1, .rows = shape->sides[0], .cols = shape->sides[1]},
        LAYOUT_ROWS);
    number_convert(ELEMENT_BF16, sample->matrix.data, shape->type, file.data,
                   shape->sides[0] * shape->sides[1]);
    checkpoint_fini(&file);
}

static void publish_weight(void)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_BF16, array.data = weight.matrix.data;
    array.rank = 2, array.shape = (int64_t[]){weight.matrix.rows, weight.matrix.cols};
    gemmd_set set;
    gemmd_set_info info = GEMMD_SET_INFO_INIT;
    assert_ok(gemmd_set_put(connection, "feed-forward", &array, 1, GEMMD_PUBLISH, &set, NULL));
    assert_ok(gemmd_set_describe(connection, set, &info));
    snprintf(weight_name, sizeof weight_name, "%s", info.name);
    gemmd_close(connection);
}

static void multiply_in_steps(struct request *request, gemmd *connection, int64_t step)
{
    const gemmd_view a = request->problem.a, d = request->problem.d;
    gemmd_problem problem = request->problem;
    request_reset(request);
    for (int64_t row = 0; row < a.rows; row += step) {
        problem.a = view_window(a, row, 0, MIN(step, a.rows - row), a.cols);
        problem.d = view_window(d, row, 0, problem.a.rows, d.cols);
        assert_ok(gemmd_matmul(connection, &problem, 1, NULL));
    }
}

/* The first pass is checked against the reference, and the others against its bits. */
static void run_client(int client, int start_fd)
{
    gemmd *connection = connection_open(&shared_daemon, client % TRANSPORT_COUNT);
    const int64_t count = rows.matrix.rows / CLIENTS, k = rows.matrix.cols;
    const struct recipe recipe = recipe_plain(ELEMENT_BF16, count, weight.matrix.rows, k);
    const struct matrix own = matrix_window(&rows.matrix, client * count, 0, count, k);
    const struct matrix b = matrix_transposed(&weight.matrix);
    struct request request;
    request_init(&request, connection, &recipe);
    struct sample *operands = request.product.operands, first;
    matrix_copy(&operands[OPERAND_A].matrix, &own);
    matrix_copy(&operands[OPERAND_B].matrix, &b);
    gemmd_tensor tensor;
    assert_ok(gemmd_tensor_open(connection, weight_name, &tensor));
    assert_ok(gemmd_tensor_view(connection, tensor, &request.problem.b));
    request.problem.b = gemmd_transpose(request.problem.b);

    ck_assert_int_eq(read(start_fd, &(char){0}, 1), 0);
    for (int pass = 0; pass < PASSES; pass++) {
        multiply_in_steps(&request, connection, 2 * client + 3);
        if (pass == 0)
            sample_init_copy(&first, &operands[OPERAND_D]);
        require(sample_same_bits(&first, &operands[OPERAND_D]), "pass %d gave other bits", pass);
    }
    request_check(&request);
    gemmd_close(connection);
}

START_TEST(eight_processes_share_launches_on_one_weight)
{
    load(&rows, "rows.npy");
    load(&weight, "weight.npy");
    publish_weight();

    int start[2];
    pid_t clients[CLIENTS];
    ck_assert_int_eq(pipe(start), 0);
    for (int client = 0; client < CLIENTS; client++) {
        clients[client] = check_fork();
        if (clients[client] == 0) {
            close(start[1]);
            run_client(client, start[0]);
            _exit(EXIT_SUCCESS);
        }
    }
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    stats_await(connection, "sessions", CLIENTS + 1);
    close(start[1]);
    for (int client = 0, status; client < CLIENTS; client++)
        require(waitpid(clients[client], &status, 0) > 0 && status == 0, "client %d failed",
                client);

    const int64_t shared = stats_number(connection, "shared_launches");
    printf("%ld rows by a %ldx%ld weight: %ld problems right, in %ld launches, of which %ld held "
           "several clients' problems; %ld were stacked\n",
           rows.matrix.rows, weight.matrix.cols, weight.matrix.rows,
           stats_number(connection, "problems"), stats_number(connection, "launches"), shared,
           stats_number(connection, "stacked_problems"));
    ck_assert_int_gt(shared, 0);
    gemmd_close(connection);
}

Suite *test_suite(void)
{
    if (!getenv("GEMMD_TEST_REAL_INPUT"))
        test_skip_program("needs the matrices that tests/real_input/extract.py fetches");
    Suite *suite = suite_create("real input");
    tcase_add_test(shared_daemon_cases(suite, NULL), eight_processes_share_launches_on_one_weight);
    return suite;
}
