#include "tests/support/placement.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* The set is removed at once, as the handle keeps its content. */
static gemmd_tensor put_in_set(gemmd *connection, const gemmd_array *array)
{
    static atomic_int serial;
    char name[64];
    gemmd_tensor tensor;
    snprintf(name, sizeof name, "sample-%d-%d", getpid(), serial++);
    assert_ok(gemmd_set_put(connection, name, array, 1, 0, NULL, NULL));
    assert_ok(gemmd_tensor_open(connection, name, &tensor));
    assert_ok(gemmd_set_remove(connection, name));
    return tensor;
}

static gemmd_view view_of(const struct sample *sample)
{
    const struct matrix *matrix = &sample->matrix;
    return (gemmd_view){.type = (gemmd_type)matrix->type,
                        .rows = matrix->rows,
                        .cols = matrix->cols,
                        .row_stride = matrix->row_stride,
                        .col_stride = matrix->col_stride,
                        .groups = matrix->groups > 1 ? matrix->groups : 0,
                        .group_stride = matrix->groups > 1 ? matrix->group_stride : 0,
                        .offset = ((unsigned char *)matrix->data - sample->buffer) /
                                  (int64_t)element_size(matrix->type)};
}

void placement_init(struct placement *placement, gemmd *connection, struct sample *sample,
                    enum place place)
{
    *placement = (struct placement){
        .connection = connection, .sample = sample, .place = place, .view = view_of(sample)};
    const int64_t length = (int64_t)(sample->size_bytes / element_size(sample->matrix.type));
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = placement->view.type;
    array.rank = 1;
    array.shape = &length;
    array.data = sample->buffer;
    if (place == PLACE_MEMORY) {
        placement->memory = sample->buffer;
    } else if (place == PLACE_REGION) {
        assert_ok(gemmd_alloc(connection, sample->size_bytes, &placement->memory));
        placement_push(placement);
    } else if (place == PLACE_TENSOR) {
        assert_ok(gemmd_tensor_create(connection, &array, &placement->view.tensor));
    } else {
        placement->view.tensor = put_in_set(connection, &array);
    }
    placement->view.data = placement->memory;
}

void placement_fini(struct placement *placement)
{
    if (placement->view.tensor)
        assert_ok(gemmd_tensor_close(placement->connection, placement->view.tensor));
    if (placement->place == PLACE_REGION)
        assert_ok(gemmd_free(placement->connection, placement->memory));
    *placement = (struct placement){0};
}

void placement_push(struct placement *placement)
{
    const struct sample *sample = placement->sample;
    if (placement->view.tensor)
        assert_ok(gemmd_tensor_write(placement->connection, placement->view.tensor, 0,
                                     sample->buffer, sample->size_bytes, NULL));
    else if (placement->place == PLACE_REGION)
        memcpy(placement->memory, sample->buffer, sample->size_bytes);
}

void placement_pull(struct placement *placement)
{
    const struct sample *sample = placement->sample;
    if (placement->view.tensor)
        assert_ok(gemmd_tensor_read(placement->connection, placement->view.tensor, 0,
                                    sample->buffer, sample->size_bytes, NULL));
    else if (placement->place == PLACE_REGION)
        memcpy(sample->buffer, placement->memory, sample->size_bytes);
}

gemmd_view view_window(gemmd_view view, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    view.offset += row * view.row_stride + col * view.col_stride;
    view.rows = rows;
    view.cols = cols;
    return view;
}

gemmd_tensor tensor_of_zeros(gemmd *connection, gemmd_type type, int64_t rows, int64_t cols)
{
    gemmd_array array = GEMMD_ARRAY_INIT;
    gemmd_tensor tensor;
    array.type = type;
    array.rank = 2;
    array.shape = (int64_t[]){rows, cols};
    assert_ok(gemmd_tensor_create(connection, &array, &tensor));
    return tensor;
}

static void list_weights(struct request *request)
{
    gemmd_problem *problem = &request->problem;
    problem->b_count = request->product.recipe.groups;
    problem->b_list = request->b_list = sample_allocate(problem->b_count, sizeof(gemmd_view));
    for (size_t group = 0; group < problem->b_count; group++) {
        gemmd_view *weight = &request->b_list[group];
        *weight = problem->b;
        weight->offset += (int64_t)group * weight->group_stride;
        weight->groups = weight->group_stride = 0;
    }
    problem->b = (gemmd_view){0};
}

void request_init(struct request *request, gemmd *connection, const struct recipe *recipe)
{
    *request = (struct request){0};
    product_init(&request->product, recipe);
    request_place(request, connection);
}

void request_place(struct request *request, gemmd *connection)
{
    const struct recipe *recipe = &request->product.recipe;
    request->problem = (gemmd_problem)GEMMD_PROBLEM_INIT;
    gemmd_problem *problem = &request->problem;
    gemmd_view *views[OPERAND_COUNT] = {
#define X(NAME, field, ...) &problem->field,
        OPERANDS(X)
#undef X
    };
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct sample *sample = &request->product.operands[operand];
        const enum place place = recipe->places[operand];
        if (!sample->buffer || (operand == OPERAND_C && recipe->c_is_d))
            continue;
        placement_init(&request->placements[operand], connection, sample,
                       operand == OPERAND_D && place == PLACE_SET ? PLACE_TENSOR : place);
        *views[operand] = request->placements[operand].view;
    }
    if (recipe->ragged)
        (recipe->ragged == RAGGED_M ? &problem->b : &problem->d)->groups = recipe->groups;
    if (recipe->ragged == RAGGED_K && problem->c.type)
        problem->c.groups = recipe->groups;
    if (recipe->c_is_d)
        problem->c = problem->d;
    if (recipe->b_list)
        list_weights(request);
    problem->alpha = recipe->alpha;
    problem->beta = recipe->beta;
    problem->activation = (gemmd_activation)recipe->activation;
    problem->ragged = (gemmd_ragged)recipe->ragged;
    problem->flags = recipe->tf32 ? GEMMD_TF32 : 0;
}

void request_fini(struct request *request)
{
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        placement_fini(&request->placements[operand]);
    free(request->b_list);
    product_fini(&request->product);
    *request = (struct request){0};
}

void request_share_b(struct request *request, const struct product *owner, gemmd_view view)
{
    if (owner != &request->product)
        matrix_copy(&request->product.operands[OPERAND_B].matrix,
                    &owner->operands[OPERAND_B].matrix);
    request->problem.b = view;
}

void request_reset(struct request *request)
{
    product_reset(&request->product);
    placement_push(&request->placements[OPERAND_D]);
}

void request_check(struct request *request)
{
    struct error error;
    placement_pull(&request->placements[OPERAND_D]);
    require(product_is_right(&request->product, &error), "%s", error.message);
}

void request_run(struct request *request)
{
    gemmd *connection = request->placements[OPERAND_D].connection;
    require(gemmd_matmul(connection, &request->problem, 1, NULL) == GEMMD_OK, "%s: %s",
            gemmd_error(), recipe_describe(&request->product.recipe));
    request_check(request);
}

void recipe_run(gemmd *connection, const struct recipe *recipe)
{
    struct request request;
    request_init(&request, connection, recipe);
    request_run(&request);
    request_fini(&request);
}
