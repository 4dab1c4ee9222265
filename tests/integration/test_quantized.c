/* Quantised weights through the C API and on the wire. Python's tests have every format. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/raw.h"

enum {
    N = 4,
    K = 8,
    BF16_ONE = 0x3f80
};

/* Row n has the codes n to n + 7, and its two groups have the scales 1 and 10. */
struct model {
    uint32_t data[N];
    float scales[N][2];
    uint16_t x[K];
    float y[N];
    gemmd_quantized weight;
    gemmd_problem problem;
};

static void model_init(struct model *model)
{
    *model = (struct model){.weight = GEMMD_QUANTIZED_INIT, .problem = GEMMD_PROBLEM_INIT};
    for (uint32_t n = 0; n < N; n++) {
        model->data[n] = 0x76543210 + n * 0x11111111;
        model->scales[n][0] = 1;
        model->scales[n][1] = 10;
    }
    for (int k = 0; k < K; k++)
        model->x[k] = BF16_ONE;
    model->weight.format = GEMMD_FORMAT_INT4;
    model->weight.data = gemmd_matrix(GEMMD_UINT32, N, 1, model->data);
    model->weight.scales = gemmd_matrix(GEMMD_F32, N, 2, model->scales);
    assert_ok(gemmd_quantized_view(&model->weight, &model->problem.b));
    model->problem.b = gemmd_transpose(model->problem.b);
    model->problem.a = gemmd_matrix(GEMMD_BF16, 1, K, model->x);
    model->problem.d = gemmd_matrix(GEMMD_F32, 1, N, model->y);
}

static float row_sum(int n)
{
    return (float)(4 * (n - 8) + 6 + 10 * (4 * (n - 8) + 22));
}

START_TEST(a_weight_and_its_odd_rows_on_each_transport)
{
    gemmd *connection = connection_open(&shared_daemon, _i);
    struct model model;
    model_init(&model);
    assert_ok(gemmd_matmul(connection, &model.problem, 1, NULL));
    for (int n = 0; n < N; n++)
        ck_assert_float_eq(model.y[n], row_sum(n));

    gemmd_view *b = &model.problem.b;
    b->offset = b->col_stride;
    b->col_stride *= 2;
    b->cols = model.problem.d.cols = N / 2;
    assert_ok(gemmd_matmul(connection, &model.problem, 1, NULL));
    ck_assert_float_eq(model.y[0], row_sum(1));
    ck_assert_float_eq(model.y[1], row_sum(3));
    gemmd_close(connection);
}
END_TEST

START_TEST(a_view_that_is_no_slice_is_refused)
{
    static const struct {
        int64_t offset, row_stride, col_stride;
    } views[] = {{1, 1, K}, {K, 1, K},         {-K, 1, K},        {0, 1, K - 1}, {0, 1, -K},
                 {0, 2, K}, {INT64_MAX, 1, K}, {INT64_MIN, 1, K}, {0, 0, K},     {N * 8L, 1, 0}};
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct model model;
    model_init(&model);
    for (size_t i = 0; i < sizeof views / sizeof *views; i++) {
        model.problem.b.offset = views[i].offset;
        model.problem.b.row_stride = views[i].row_stride;
        model.problem.b.col_stride = views[i].col_stride;
        assert_fails(gemmd_matmul(connection, &model.problem, 1, NULL), GEMMD_INVALID,
                     "is no slice of the 1x4x8 weight");
    }
    gemmd_close(connection);
}
END_TEST

START_TEST(a_weight_that_is_wrongly_put_together_is_refused)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct model model;
    gemmd_problem *problem = &model.problem;
#define REFUSED(change, status, text)                                                              \
    model_init(&model);                                                                            \
    change;                                                                                        \
    assert_fails(gemmd_matmul(connection, problem, 1, NULL), status, text)
    REFUSED(model.weight.size = 8, GEMMD_INVALID, "_INIT macro");
    REFUSED(model.weight.format = (gemmd_format)99, GEMMD_UNSUPPORTED, "format 99");
    REFUSED(model.weight.scales.data = NULL, GEMMD_INVALID, "scales is 4x2, but has neither");
    REFUSED(model.weight.scales.rows = 3, GEMMD_INVALID, "B: scales is 3x2");
    REFUSED(model.weight.zeros = problem->b, GEMMD_INVALID, "zeros is quantised");
    REFUSED(problem->b.data = NULL, GEMMD_INVALID, "its gemmd_quantized as `data`");
    REFUSED(problem->a = problem->b, GEMMD_INVALID, "A is quantised");
    REFUSED(problem->b_list = &problem->b; problem->b_count = 1, GEMMD_INVALID, "given both");
    REFUSED(problem->d.data = model.scales, GEMMD_INVALID, "D overlaps scales");
    REFUSED(problem->scale_block = 128, GEMMD_INVALID, "scale_block is for fp8");
#undef REFUSED
    gemmd_close(connection);
}
END_TEST

START_TEST(one_problem_may_not_write_anothers_scales)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct model first, second;
    model_init(&first);
    model_init(&second);
    second.problem.d.data = first.scales;
    const gemmd_problem problems[] = {first.problem, second.problem};
    assert_fails(gemmd_matmul(connection, problems, 2, NULL), GEMMD_INVALID,
                 "B overlaps D of problem 1");
    gemmd_close(connection);
}
END_TEST

/* ---- What the library would never send */

struct wire_weight {
    struct raw_product product;
    Gemmd__Wire__Quantized message;
    Gemmd__Wire__View values, data, scales, *planes[2];
    Gemmd__Wire__Place data_place;
};

/* An int8 weight of N×K, in a tensor that is just large enough. */
static void wire_weight_init(struct wire_weight *wire, uint64_t tensor)
{
    raw_product_init(&wire->product, 1, N, K, tensor, 0);
    wire->product.a.type = GEMMD__WIRE__TYPE__TYPE_BF16;
    wire->values = wire->data = wire->scales = wire->product.b;
    wire->values.type = GEMMD__WIRE__TYPE__TYPE_NONE;
    wire->values.place = NULL;
    wire->values.row_stride = 1;
    wire->values.col_stride = K;
    wire->data_place = raw_place(tensor, 0);
    wire->data = (Gemmd__Wire__View){
        wire->data.base, GEMMD__WIRE__TYPE__TYPE_INT8, N, K, K, 1, &wire->data_place, 0, 0};
    wire->scales.rows = wire->scales.cols = 1;
    wire->planes[0] = &wire->data;
    wire->planes[1] = &wire->scales;
    gemmd__wire__quantized__init(&wire->message);
    wire->message.view = &wire->values;
    wire->message.format = GEMMD__WIRE__FORMAT__FORMAT_INT8;
    wire->message.data = &wire->planes[0];
    wire->message.scales = &wire->planes[1];
    wire->message.n_data = wire->message.n_scales = 1;
    wire->product.problem.b = NULL;
    wire->product.problem.b_quantized = &wire->message;
}

START_TEST(the_daemon_checks_a_weight_itself)
{
    struct raw raw;
    struct wire_weight wire;
    raw_open(&raw, &shared_daemon, TRANSPORT_IPC);
    const uint64_t tensor = raw_tensor(&raw, N * K / 4);
#define ANSWER(change, status, text)                                                               \
    wire_weight_init(&wire, tensor);                                                               \
    change;                                                                                        \
    assert_outcome(raw_call(&raw, wire.product.request, NULL), status, text)
    ANSWER(wire.data_place.offset_bytes = 1, GEMMD_INVALID, "data spans bytes 0 to 32 from byte 1");
    ANSWER(wire.data.place = NULL, GEMMD_INVALID, "data has no data");
    ANSWER(wire.data.rows = -1, GEMMD_INVALID, "B: data is -1x8");
    ANSWER(wire.message.rows = N + 1, GEMMD_INVALID, "it must be 5x8");
    ANSWER(wire.message.block_cols = -1, GEMMD_INVALID, "a side is from 0");
    ANSWER(wire.message.block_cols = 1, GEMMD_INVALID, "it must be 1x8");
    ANSWER(wire.message.n_scales = 0, GEMMD_INVALID, "int8 needs scales");
    ANSWER(wire.message.n_data = 2, GEMMD_INVALID, "data[1] is f32 1x1");
    ANSWER(wire.message.format = (Gemmd__Wire__Format)99, GEMMD_UNSUPPORTED, "format 99");
    ANSWER(wire.message.view = NULL, GEMMD_INVALID, "has a view");
    ANSWER(wire.product.problem.b = &wire.product.b, GEMMD_INVALID, "is given once");
    ANSWER((void)0, GEMMD_OK, "");
#undef ANSWER
    raw_close(&raw);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("quantised weights");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_test(cases, one_problem_may_not_write_anothers_scales);
    tcase_add_loop_test(cases, a_weight_and_its_odd_rows_on_each_transport, 0, TRANSPORT_COUNT);
    tcase_add_test(cases, a_view_that_is_no_slice_is_refused);
    tcase_add_test(cases, a_weight_that_is_wrongly_put_together_is_refused);
    tcase_add_test(cases, the_daemon_checks_a_weight_itself);
    return suite;
}
