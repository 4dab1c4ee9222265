#include "daemon/core/plan/layer_statement.h"

#include <math.h>

#include "daemon/core/plan/weight.h"
#include "proto/base/limits.h"

static enum status check_presence(const struct layer *layer, const struct terms *terms,
                                  struct error *error)
{
    static const enum operand needs[][2] = {
        {OPERAND_UP, OPERAND_DOWN},        {OPERAND_DOWN, OPERAND_UP},
        {OPERAND_GATE, OPERAND_UP},        {OPERAND_UP_BIAS, OPERAND_UP},
        {OPERAND_GATE_BIAS, OPERAND_GATE}, {OPERAND_DOWN_BIAS, OPERAND_DOWN},
    };
    const enum operand required[] = {OPERAND_TOKENS, OPERAND_Y,
                                     layer->has_experts ? OPERAND_CHOICES : OPERAND_UP,
                                     layer->has_experts ? OPERAND_ROUTING : OPERAND_DOWN};
    for (size_t i = 0; i < sizeof required / sizeof *required; i++)
        if (!layer_has(layer, required[i]))
            return failure(error, STATUS_INVALID, "there is no %s", operand_name(required[i]));
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        if (layer_has(layer, needs[i][0]) && !layer_has(layer, needs[i][1]))
            return failure(error, STATUS_INVALID, "%s is given, but there is no %s",
                           operand_name(needs[i][0]), operand_name(needs[i][1]));
    if (!layer->has_experts &&
        (layer_has(layer, OPERAND_CHOICES) || layer_has(layer, OPERAND_ROUTING)))
        return failure(error, STATUS_INVALID, "an MLP takes neither choices nor weights for them");
    if (layer_has(layer, OPERAND_UP) && !layer_has(layer, OPERAND_GATE) &&
        (terms->limit != 0 || terms->up_offset != 0))
        return failure(error, STATUS_INVALID, "limit and up_offset are for a layer with a gate");
    if (!(terms->limit >= 0) || !isfinite((float)terms->up_offset))
        return failure(error, STATUS_INVALID,
                       "limit is %g and up_offset is %g, but they must be positive and finite",
                       terms->limit, terms->up_offset);
    return STATUS_OK;
}

static enum status check_tokens(struct layer *layer, struct error *error)
{
    const struct matrix *x = layer_matrix(layer, OPERAND_TOKENS),
                        *y = layer_matrix(layer, OPERAND_Y);
    if (x->type != ELEMENT_F16 && x->type != ELEMENT_BF16 && x->type != ELEMENT_F32)
        return failure(error, STATUS_UNSUPPORTED, "x is %s, but a layer takes f16, bf16 or f32",
                       element_name(x->type));
    if (y->type != x->type && y->type != ELEMENT_F32)
        return failure(error, STATUS_INVALID, "y is %s, but must be f32 or x's type, %s",
                       element_name(y->type), element_name(x->type));
    if (x->groups != 1 || y->groups != 1)
        return failure(error, STATUS_INVALID, "%s is a stack, not one matrix",
                       x->groups != 1 ? "x" : "y");
    if (y->rows != x->rows)
        return failure(error, STATUS_INVALID, "x is " SHAPE " but y is " SHAPE, SHAPE_OF(x),
                       SHAPE_OF(y));
    return source_check_output(y, OPERAND_Y, error);
}

static enum status check_routing(struct layer *layer, struct error *error)
{
    const struct matrix *choices = layer_matrix(layer, OPERAND_CHOICES);
    const struct matrix *weights = layer_matrix(layer, OPERAND_ROUTING);
    const int64_t tokens = layer_matrix(layer, OPERAND_TOKENS)->rows;
    if (choices->type != ELEMENT_INT32 && choices->type != ELEMENT_INT64)
        return failure(error, STATUS_INVALID, "choices are %s, but must be int32 or int64",
                       element_name(choices->type));
    if (element_kind(weights->type) != ELEMENT_FLOAT || element_size(weights->type) < 2)
        return failure(error, STATUS_INVALID, "weights are %s, but must be f16, bf16, f32 or f64",
                       element_name(weights->type));
    if (choices->groups != 1 || weights->groups != 1 || choices->rows != tokens ||
        weights->rows != tokens || weights->cols != choices->cols)
        return failure(error, STATUS_INVALID,
                       "choices are " SHAPE " and weights are " SHAPE
                       ", but both must be one matrix of %" PRId64 " tokens by their slots",
                       SHAPE_OF(choices), SHAPE_OF(weights), tokens);
    if ((layer->slots = choices->cols) > LIMIT_SLOTS)
        return failure(error, STATUS_INVALID, "a token has %" PRId64 " slots, but the limit is %d",
                       layer->slots, LIMIT_SLOTS);
    return STATUS_OK;
}

static enum status check_weight(struct layer *layer, enum operand operand, int64_t rows,
                                int64_t cols, struct error *error)
{
    const struct matrix *weight = layer_matrix(layer, operand);
    const enum element type = layer_matrix(layer, OPERAND_TOKENS)->type;
    const char *name = operand_name(operand);
    if (weight->type != type)
        return failure(error, STATUS_INVALID, "x is %s but %s is %s", element_name(type), name,
                       element_name(weight->type));
    if (weight->groups != layer->experts)
        return failure(error, STATUS_INVALID,
                       "%s is a stack of %" PRId64 ", but this layer needs one of %" PRId64, name,
                       weight->groups, layer->experts);
    if (weight->rows != rows)
        return failure(
            error, STATUS_INVALID, "%s is " SHAPE ", but its input has %" PRId64 " columns%s", name,
            SHAPE_OF(weight), rows, weight->cols == rows ? "; did you mean to transpose it?" : "");
    if (weight->cols != cols)
        return failure(error, STATUS_INVALID, "%s is " SHAPE ", but must be " SHAPE, name,
                       SHAPE_OF(weight), rows, cols);
    return STATUS_OK;
}

static enum status take_bias(struct layer *layer, enum operand operand, int64_t cols,
                             struct error *error)
{
    struct matrix *bias = layer_matrix(layer, operand);
    const struct matrix given = *bias;
    const enum element type = layer_matrix(layer, OPERAND_TOKENS)->type;
    const bool is_list = layer->sources[operand].listed_count > 0;
    if (bias->type != type && bias->type != ELEMENT_F32)
        return failure(error, STATUS_INVALID, "%s is %s, but must be f32 or x's type, %s",
                       operand_name(operand), element_name(bias->type), element_name(type));
    if (bias->rows != 1 && !is_list)
        *bias = matrix_transposed(bias);
    if (bias->groups == 1 && !is_list) {
        bias->groups = layer->experts;
        bias->group_stride = 0;
    }
    if (bias->rows != 1 || bias->cols != cols || bias->groups != layer->experts)
        return failure(error, STATUS_INVALID,
                       "%s is %" PRId64 " of " SHAPE ", but must be a row of %" PRId64 "%s",
                       operand_name(operand), given.groups, SHAPE_OF(&given), cols,
                       layer->has_experts ? ", or one for each expert" : "");
    return STATUS_OK;
}

static enum status take_projection(struct layer *layer, enum operand weight, enum operand bias,
                                   int64_t rows, int64_t cols, struct error *error)
{
    if (layer_has(layer, weight) && check_weight(layer, weight, rows, cols, error))
        return error->status;
    return layer_has(layer, bias) ? take_bias(layer, bias, cols, error) : STATUS_OK;
}

static enum status take_weights(struct layer *layer, struct error *error)
{
    const struct matrix *up = layer_matrix(layer, OPERAND_UP);
    const int64_t in = layer_matrix(layer, OPERAND_TOKENS)->cols;
    const int64_t out = layer_matrix(layer, OPERAND_Y)->cols;
    layer->experts = layer->has_experts ? up->groups : 1;
    layer->hidden_cols = up->cols;
    if (layer->experts > LIMIT_GROUPS)
        return failure(error, STATUS_INVALID, "there are %" PRId64 " experts, but the limit is %d",
                       layer->experts, LIMIT_GROUPS);
    if (take_projection(layer, OPERAND_UP, OPERAND_UP_BIAS, in, up->cols, error) ||
        take_projection(layer, OPERAND_GATE, OPERAND_GATE_BIAS, in, up->cols, error))
        return error->status;
    return take_projection(layer, OPERAND_DOWN, OPERAND_DOWN_BIAS, up->cols, out, error);
}

enum status layer_read(struct layer *layer, struct plan *plan, struct error *error)
{
    const struct outline *outline = plan->outline;
    *layer = (struct layer){.has_experts = outline->terms.kind == PLAN_MOE, .slots = 1};
    if (sources_read(outline, layer->sources, error) ||
        weights_read(plan, layer->sources, OPERAND_TOKENS, error) ||
        check_presence(layer, &outline->terms, error) || check_tokens(layer, error) ||
        (layer->has_experts && check_routing(layer, error)))
        return error->status;
    return take_weights(layer, error);
}
