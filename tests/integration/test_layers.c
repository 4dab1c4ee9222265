/* MLPs, expert layers and takes through the C API. Python's tests hold random layers to the error
 * bounds; these are exact, and travel to a GPU host. */
#include <stdlib.h>
#include <string.h>

#include "tests/support/connection.h"
#include "tests/support/sample.h"

enum {
    EXPERTS = 6,
    SLOTS = 3,
    ROUNDS = 1000,
    SESSIONS = 4
};

static const enum element types[] = {ELEMENT_F16, ELEMENT_BF16, ELEMENT_F32};
static struct random chance;

struct model {
    struct sample x, y, choices, weights, up, gate, down;
    gemmd_layer layer;
};

static gemmd_view view_of(const struct matrix *matrix)
{
    return (gemmd_view){.type = (gemmd_type)matrix->type,
                        .rows = matrix->rows,
                        .cols = matrix->cols,
                        .row_stride = matrix->row_stride,
                        .col_stride = matrix->col_stride,
                        .groups = matrix->groups,
                        .group_stride = matrix->group_stride,
                        .data = matrix->data};
}

static gemmd_view make(struct sample *sample, struct matrix shape, bool exact)
{
    sample_init(sample, &shape, exact ? random_between(&chance, 0, LAYOUT_OUTPUT_COUNT - 1) : 0);
    sample_fill(sample, &chance, exact);
    return view_of(&sample->matrix);
}

#define SHAPED(type_, groups_, rows_, cols_)                                                       \
    ((struct matrix){.type = (type_), .groups = (groups_), .rows = (rows_), .cols = (cols_)})

/* An exact one has small whole numbers, in random layouts. */
static void model_init(struct model *model, enum element type, int64_t tokens, int64_t width,
                       int64_t hidden, bool exact)
{
    gemmd_layer *layer = &model->layer;
    *layer = (gemmd_layer)GEMMD_LAYER_INIT;
    layer->x = make(&model->x, SHAPED(type, 1, tokens, width), exact);
    layer->y = make(&model->y, SHAPED(ELEMENT_F32, 1, tokens, width), exact);
    layer->choices = make(&model->choices, SHAPED(ELEMENT_INT64, 1, tokens, SLOTS), exact);
    layer->weights = make(&model->weights, SHAPED(type, 1, tokens, SLOTS), exact);
    layer->up.view = make(&model->up, SHAPED(type, EXPERTS, width, hidden), exact);
    layer->gate.view = make(&model->gate, SHAPED(type, EXPERTS, width, hidden), exact);
    layer->down.view = make(&model->down, SHAPED(type, EXPERTS, hidden, width), exact);
    layer->activation = exact ? GEMMD_RELU : GEMMD_SILU;
    layer->limit = 9;
    layer->up_offset = 1;
    sample_spoil(&model->y);
    for (int64_t i = 0; i < tokens * SLOTS; i++)
        sample_set(&model->choices.matrix, 0, i / SLOTS, i % SLOTS,
                   (double)random_between(&chance, -1, EXPERTS));
}

static void model_fini(struct model *model)
{
    struct sample *all[] = {&model->x,  &model->y,    &model->choices, &model->weights,
                            &model->up, &model->gate, &model->down};
    for (size_t i = 0; i < sizeof all / sizeof all[0]; i++)
        sample_fini(all[i]);
}

static double dot(const struct model *model, int64_t token, const struct sample *weight,
                  int64_t expert, int64_t col)
{
    double sum = 0;
    for (int64_t k = 0; k < weight->matrix.rows; k++)
        sum +=
            sample_get(&model->x.matrix, 0, token, k) * sample_get(&weight->matrix, expert, k, col);
    return sum;
}

/* The limit keeps each hidden value within 90, which every type holds exactly. */
static void add_expert(const struct model *model, int64_t token, int64_t expert, double weight,
                       double *sums)
{
    const struct matrix *down = &model->down.matrix;
    for (int64_t h = 0; h < down->rows; h++) {
        const double gate = dot(model, token, &model->gate, expert, h);
        const double up = dot(model, token, &model->up, expert, h);
        const double hidden = (gate < 0   ? 0
                               : gate > 9 ? 9
                                          : gate) *
                              ((up < -9  ? -9
                                : up > 9 ? 9
                                         : up) +
                               1);
        for (int64_t col = 0; col < down->cols; col++)
            sums[col] += weight * hidden * sample_get(down, expert, h, col);
    }
}

static void assert_right(const struct model *model, bool has_experts)
{
    const struct matrix *y = &model->y.matrix;
    for (int64_t token = 0; token < y->rows; token++) {
        double *sums = sample_allocate((size_t)y->cols, sizeof *sums);
        for (int slot = 0; slot < SLOTS && has_experts; slot++) {
            const int64_t expert = (int64_t)sample_get(&model->choices.matrix, 0, token, slot);
            if (expert >= 0 && expert < EXPERTS)
                add_expert(model, token, expert, sample_get(&model->weights.matrix, 0, token, slot),
                           sums);
        }
        if (!has_experts)
            add_expert(model, token, 0, 1, sums);
        for (int64_t col = 0; col < y->cols; col++)
            require(sample_get(y, 0, token, col) == sums[col],
                    "token %ld, column %ld is %g, not %g", token, col, sample_get(y, 0, token, col),
                    sums[col]);
        free(sums);
    }
    ck_assert(sample_is_guarded(&model->y));
}

START_TEST(layers_in_any_layout_are_exact_on_whole_numbers)
{
    gemmd *connection = connection_open(&shared_daemon, _i % TRANSPORT_COUNT);
    chance.state = random_test_seed() + (uint64_t)_i;
    struct model model;
    model_init(&model, types[_i / TRANSPORT_COUNT % 3], random_between(&chance, 1, 70),
               random_between(&chance, 1, _i % 2 ? 1100 : 64), random_between(&chance, 1, 24),
               true);
    gemmd_layer layer = model.layer;
    assert_ok(gemmd_moe(connection, &layer, NULL));
    assert_right(&model, true);

    layer.choices = layer.weights = (gemmd_view){0};
    layer.up.view.groups = layer.gate.view.groups = layer.down.view.groups = 0;
    assert_ok(gemmd_mlp(connection, &layer, NULL));
    assert_right(&model, false);
    model_fini(&model);
    gemmd_close(connection);
}
END_TEST

START_TEST(a_take_copies_rows_of_any_layout_and_names_a_bad_id)
{
    static const enum element kinds[] = {ELEMENT_INT8, ELEMENT_BF16, ELEMENT_F32, ELEMENT_F64};
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    int32_t ids[] = {4, 0, 4, 2};
    struct sample table, rows;
    gemmd_lookup lookup = GEMMD_LOOKUP_INIT;
    chance.state = (uint64_t)_i;
    lookup.table = make(&table, SHAPED(kinds[_i % 4], 1, 5, 1040 + _i / 8), _i >= 4);
    lookup.rows = make(&rows, SHAPED(kinds[_i % 4], 1, 4, table.matrix.cols), _i >= 4);
    lookup.ids = gemmd_matrix(GEMMD_INT32, 1, 4, ids);
    assert_ok(gemmd_take(connection, &lookup, NULL));
    for (int64_t i = 0; i < 4 * rows.matrix.cols; i++)
        require(sample_get(&rows.matrix, 0, i % 4, i / 4) ==
                    sample_get(&table.matrix, 0, ids[i % 4], i / 4),
                "row %ld, column %ld is wrong", i % 4, i / 4);
    ck_assert(sample_is_guarded(&rows));
    ids[2] = ids[3] = 5;
    assert_fails(gemmd_take(connection, &lookup, NULL), GEMMD_INVALID, "id 2 is 5");
    sample_fini(&table);
    sample_fini(&rows);
    gemmd_close(connection);
}
END_TEST

START_TEST(a_layer_that_is_wrongly_put_together_is_refused)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct model model;
    model_init(&model, ELEMENT_F32, 2, 4, 3, false);
    gemmd_layer layer = model.layer;
    assert_fails(gemmd_mlp(connection, &layer, NULL), GEMMD_INVALID, "an MLP takes neither");
    layer.up.count = 1;
    assert_fails(gemmd_moe(connection, &layer, NULL), GEMMD_INVALID, "but up is NULL");
    layer.up.list = &layer.x;
    assert_fails(gemmd_moe(connection, &layer, NULL), GEMMD_INVALID, "up is given both");
    layer = model.layer;
    layer.flags = 1;
    assert_fails(gemmd_moe(connection, &layer, NULL), GEMMD_UNSUPPORTED, "the flags 0x1");
    layer.size = 8;
    assert_fails(gemmd_moe(connection, &layer, NULL), GEMMD_INVALID, "its _INIT macro");
    layer = model.layer;
    layer.y = (gemmd_view){0};
    assert_fails(gemmd_moe(connection, &layer, NULL), GEMMD_INVALID, "there is no y");
    model_fini(&model);
    gemmd_close(connection);
}
END_TEST

/* ---- Invariance */

static void make_resident(gemmd *connection, const char *name, gemmd_view *weight)
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = weight->type, array.data = weight->data;
    array.rank = 3, array.shape = (int64_t[]){weight->groups, weight->rows, weight->cols};
    assert_ok(gemmd_set_put(connection, name, &array, 1, GEMMD_IF_ABSENT, NULL, NULL));
    assert_ok(gemmd_tensor_open(connection, name, &weight->tensor));
    weight->data = NULL;
}

static gemmd_layer resident_layer(gemmd *connection, const struct model *model)
{
    gemmd_layer layer = model->layer;
    make_resident(connection, "up", &layer.up.view);
    make_resident(connection, "gate", &layer.gate.view);
    make_resident(connection, "down", &layer.down.view);
    return layer;
}

static gemmd_call *start_tokens(gemmd *connection, gemmd_layer layer, int64_t first, int64_t count,
                                float *y)
{
    gemmd_view *by_token[] = {&layer.x, &layer.choices, &layer.weights};
    for (int i = 0; i < 3; i++) {
        by_token[i]->offset = first * by_token[i]->row_stride;
        by_token[i]->rows = count;
    }
    layer.y = gemmd_matrix(GEMMD_F32, count, layer.y.cols, y);
    gemmd_call *call;
    assert_ok(gemmd_moe(connection, &layer, &call));
    return call;
}

/* The cpu device promises it only for a whole request, so there each is of all the tokens. */
START_TEST(a_tokens_bits_are_the_same_alone_among_many_and_beside_other_clients)
{
    enum {
        MOST = 32,
        WIDEST = 1024
    };
    static float results[SESSIONS][MOST * WIDEST];
    const bool is_gpu = test_device_is_gpu();
    const int64_t tokens = is_gpu ? 4096 : 8, width = is_gpu ? WIDEST : 40;
    struct model model;
    gemmd *connections[SESSIONS];
    gemmd_layer layers[SESSIONS];
    model_init(&model, ELEMENT_BF16, tokens, width, is_gpu ? 3000 : 24, false);
    for (int i = 0; i < SESSIONS; i++)
        layers[i] = resident_layer(connections[i] = connection_open(&shared_daemon, 0), &model);
    assert_ok(gemmd_moe(connections[0], &layers[0], NULL));
    for (int round = 0; round < (is_gpu ? ROUNDS : ROUNDS / 10); round++) {
        const int64_t count = !is_gpu ? tokens : round % 2 ? 1 : random_between(&chance, 1, MOST);
        const int64_t first = random_between(&chance, 0, tokens - count);
        const int sessions = round % 5 ? SESSIONS : 1;
        gemmd_call *calls[SESSIONS];
        for (int i = 0; i < sessions; i++)
            calls[i] = start_tokens(connections[i], layers[i], first, count, results[i]);
        for (int i = 0; i < sessions; i++) {
            assert_ok(gemmd_call_wait(calls[i], -1));
            gemmd_call_free(calls[i]);
            require(memcmp(results[i], (float *)model.y.matrix.data + first * width,
                           (size_t)(count * width) * sizeof(float)) == 0,
                    "%ld tokens from %ld have other bits in round %d", count, first, round);
        }
    }
    ck_assert_int_eq(stats_number(connections[0], "devices.0.stacked_problems") > 0, is_gpu);
    for (int i = 0; i < SESSIONS; i++)
        gemmd_close(connections[i]);
    model_fini(&model);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("layers");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_loop_test(cases, layers_in_any_layout_are_exact_on_whole_numbers, 0, 18);
    tcase_add_loop_test(cases, a_take_copies_rows_of_any_layout_and_names_a_bad_id, 0, 16);
    tcase_add_test(cases, a_layer_that_is_wrongly_put_together_is_refused);
    if (!getenv("GEMMD_TEST_SAMPLE"))
        tcase_add_test(cases, a_tokens_bits_are_the_same_alone_among_many_and_beside_other_clients);
    return suite;
}
