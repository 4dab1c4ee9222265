#include "daemon/core/validate.h"

#include <inttypes.h>

#define SHAPE "%" PRId64 "x%" PRId64
#define SHAPE_OF(matrix) (matrix)->rows, (matrix)->cols

const char *operand_name(enum operand operand)
{
    static const char *const names[OPERAND_COUNT] = {"A",       "B",       "C",     "bias",
                                                     "scale_a", "scale_b", "sizes", "D"};
    return names[operand];
}

static bool is_given(const struct matrix *matrix)
{
    return matrix->type != ELEMENT_NONE;
}

static enum status take_views(const struct problem_request *request, struct problem *problem,
                              struct error *error)
{
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const struct view *view = &request->views[operand];
        if (!view->given)
            continue;
        if (matrix_check(&view->matrix, operand_name(operand), error))
            return error->status;
        problem->operands[operand] = view->matrix;
    }
    return is_given(&problem->d) ? STATUS_OK : failure(error, STATUS_INVALID, "there is no D");
}

static enum status take_list(const struct problem_request *request, struct problem *problem,
                             struct error *error)
{
    if (request->ragged != RAGGED_M || is_given(&problem->b))
        return failure(error, STATUS_INVALID, "b_list is for a ragged-M product with no B");
    for (size_t i = 0; i < request->b_count; i++) {
        const struct matrix *first = &request->b_list[0].matrix, *each = &request->b_list[i].matrix;
        if (matrix_check(each, "B", error))
            return failure(error, error->status, "b_list[%zu]: %s", i, error->message);
        if (each->groups != 1)
            return failure(error, STATUS_INVALID, "b_list[%zu] is a stack, not one matrix", i);
        if (each->type != first->type || each->rows != first->rows || each->cols != first->cols)
            return failure(error, STATUS_INVALID,
                           "b_list[%zu] is %s " SHAPE " but b_list[0] is %s " SHAPE, i,
                           element_name(each->type), SHAPE_OF(each), element_name(first->type),
                           SHAPE_OF(first));
    }
    problem->b = request->b_list[0].matrix;
    problem->b.groups = (int64_t)request->b_count;
    problem->b.group_stride = 0;
    return matrix_check(&problem->b, "b_list", error);
}

/* Makes a row or a column into a row of `length`, which one value may stand for if `broadcasts`. */
static enum status take_vector(struct problem *problem, enum operand operand, int64_t length,
                               bool broadcasts, struct error *error)
{
    struct matrix *vector = &problem->operands[operand];
    const struct matrix given = *vector;
    if (!is_given(vector))
        return STATUS_OK;
    if (vector->rows != 1)
        *vector = matrix_transposed(vector);
    if (broadcasts && vector->rows == 1 && vector->cols == 1) {
        vector->cols = length;
        vector->col_stride = 0;
    }
    if (vector->rows == 1 && vector->cols == length)
        return STATUS_OK;
    return failure(error, STATUS_INVALID, "%s is " SHAPE ", but must be a vector of %s%" PRId64,
                   operand_name(operand), SHAPE_OF(&given), broadcasts ? "1 or " : "", length);
}

static enum status take_sizes(struct problem *problem, struct error *error)
{
    const struct matrix *sizes = &problem->sizes;
    if (is_given(sizes) != (problem->ragged != RAGGED_NONE))
        return failure(error, STATUS_INVALID,
                       problem->ragged ? "a ragged product needs sizes"
                                       : "sizes are given, but the product is not ragged");
    if (!problem->ragged)
        return STATUS_OK;
    if (sizes->type != ELEMENT_INT32 && sizes->type != ELEMENT_INT64)
        return failure(error, STATUS_INVALID, "sizes are %s, but must be int32 or int64",
                       element_name(sizes->type));
    const int64_t groups = sizes->rows == 1 ? sizes->cols : sizes->rows;
    if (groups > LIMIT_GROUPS)
        return failure(error, STATUS_INVALID, "there are %" PRId64 " groups, but the limit is %d",
                       groups, LIMIT_GROUPS);
    return take_vector(problem, OPERAND_SIZES, groups, false, error);
}

static enum status check_groups(struct problem *problem, struct error *error)
{
    const int64_t groups = problem->ragged ? problem->sizes.cols : 1;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        const bool is_output = operand == OPERAND_C || operand == OPERAND_D;
        const bool must_stack = problem->ragged == RAGGED_M ? operand == OPERAND_B : is_output;
        const bool may_stack = operand == OPERAND_BIAS || operand == OPERAND_SCALE_B;
        const int64_t wanted = must_stack || may_stack ? groups : 1;
        if (!is_given(matrix))
            continue;
        if (matrix->groups == 1 && (may_stack || wanted == 0)) {
            matrix->groups = wanted;
            matrix->group_stride = 0;
        }
        if (matrix->groups != wanted)
            return failure(error, STATUS_INVALID,
                           "%s is a stack of %" PRId64 ", but this product needs one of %" PRId64,
                           operand_name(operand), matrix->groups, wanted);
    }
    return STATUS_OK;
}

/* Where there is no product term, A and B need not be given. */
static enum status imply_factors(struct problem *problem, struct error *error)
{
    struct matrix *a = &problem->a, *b = &problem->b;
    const int64_t k = is_given(a) ? a->cols : b->rows;
    const bool has_groups = !problem->ragged || problem->sizes.cols > 0;
    if (is_given(a) && is_given(b))
        return STATUS_OK;
    if (k > 0 && problem->alpha != 0 && has_groups)
        return failure(error, STATUS_INVALID, "there is no %s", is_given(a) ? "B" : "A");
    enum element type = is_given(a) ? a->type : is_given(b) ? b->type : problem->d.type;
    type = type == ELEMENT_INT32 ? ELEMENT_INT8 : type;
    if (!is_given(a))
        *a = (struct matrix){.type = type, .groups = 1, .rows = problem->d.rows, .cols = k};
    if (!is_given(b))
        *b = (struct matrix){.type = type,
                             .groups = problem->ragged == RAGGED_M ? problem->sizes.cols : 1,
                             .rows = k,
                             .cols = problem->d.cols};
    return STATUS_OK;
}

static enum status check_shapes(struct problem *problem, struct error *error)
{
    const struct matrix *a = &problem->a, *b = &problem->b, *c = &problem->c, *d = &problem->d;
    if (a->cols != b->rows)
        return failure(error, STATUS_INVALID, "A is " SHAPE " but B is " SHAPE "%s", SHAPE_OF(a),
                       SHAPE_OF(b),
                       a->cols == b->cols   ? "; did you mean to transpose B?"
                       : a->rows == b->rows ? "; did you mean to transpose A?"
                                            : "");
    if (d->rows != a->rows || d->cols != b->cols)
        return failure(error, STATUS_INVALID, "D is " SHAPE " but the product is " SHAPE,
                       SHAPE_OF(d), a->rows, b->cols);
    if (is_given(c) && (c->rows != d->rows || c->cols != d->cols))
        return failure(error, STATUS_INVALID, "C is " SHAPE " but D is " SHAPE, SHAPE_OF(c),
                       SHAPE_OF(d));
    if (!is_given(c) && problem->beta != 0)
        return failure(error, STATUS_INVALID, "beta is %g, but there is no C", problem->beta);
    if (take_vector(problem, OPERAND_BIAS, d->cols, false, error) ||
        take_vector(problem, OPERAND_SCALE_A, d->rows, true, error) ||
        take_vector(problem, OPERAND_SCALE_B, d->cols, true, error))
        return error->status;
    problem->scale_a = matrix_transposed(&problem->scale_a);
    return STATUS_OK;
}

static bool is_output_of(enum element input, enum element output)
{
    if (output == element_default_output(input))
        return true;
    if (element_size(input) == 1)
        return output == ELEMENT_F32 || output == ELEMENT_BF16 || output == ELEMENT_F16;
    return element_size(input) == 2 && output == ELEMENT_F32;
}

static enum status check_types(const struct problem *problem, struct error *error)
{
    const enum element a = problem->a.type, b = problem->b.type, d = problem->d.type;
    if (a != b && !(element_is_fp8(a) && element_is_fp8(b)))
        return failure(error, STATUS_INVALID, "A is %s but B is %s", element_name(a),
                       element_name(b));
    if (element_sum_type(a) == ELEMENT_NONE)
        return failure(error, STATUS_UNSUPPORTED, "%s matrices cannot be multiplied",
                       element_name(a));
    if (!is_output_of(a, d))
        return failure(error, STATUS_INVALID,
                       "a product of %s cannot have a D of %s; its default is %s", element_name(a),
                       element_name(d), element_name(element_default_output(a)));
    if (problem->tf32 && a != ELEMENT_F32)
        return failure(error, STATUS_INVALID, "tf32 is for f32 inputs, but A is %s",
                       element_name(a));
    for (enum operand operand = OPERAND_C; operand <= OPERAND_SCALE_B; operand++) {
        const enum element type = problem->operands[operand].type;
        const bool is_scale = operand == OPERAND_SCALE_A || operand == OPERAND_SCALE_B;
        const bool takes_f32 = operand != OPERAND_C && d != ELEMENT_INT32;
        if (!type || (takes_f32 && type == ELEMENT_F32) || (!is_scale && type == d))
            continue;
        if (is_scale && !takes_f32)
            return failure(error, STATUS_INVALID, "an int32 D takes no scales");
        return failure(error, STATUS_INVALID, "%s is %s, but with a D of %s it must be %s%s",
                       operand_name(operand), element_name(type), element_name(d),
                       is_scale ? "f32" : element_name(d),
                       !is_scale && takes_f32 && d != ELEMENT_F32 ? " or f32" : "");
    }
    if (d == ELEMENT_INT32 &&
        (problem->alpha != 1 || (problem->beta != 0 && problem->beta != 1) || problem->activation))
        return failure(error, STATUS_INVALID,
                       "an int32 D takes only alpha 1, beta 0 or 1 and no activation, but alpha is "
                       "%g, beta is %g and the activation is %d",
                       problem->alpha, problem->beta, problem->activation);
    return STATUS_OK;
}

static void mark_used(struct problem *problem)
{
    const bool has_groups = !problem->ragged || problem->sizes.cols > 0;
    const bool has_output = !matrix_is_empty(&problem->d);
    const bool has_term = problem->alpha != 0 && problem->a.cols > 0;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        bool used = is_given(matrix) && has_groups && has_output;
        if (operand == OPERAND_D)
            used = has_output;
        else if (operand == OPERAND_SIZES)
            used = is_given(matrix) && has_groups;
        else if (operand == OPERAND_C)
            used &= problem->beta != 0;
        else if (operand != OPERAND_BIAS)
            used &= has_term;
        matrix->data = used ? UNPLACED : NULL;
    }
    if (!has_groups) { /* Every row is past the last group. */
        problem->ragged = RAGGED_NONE;
        problem->activation = ACTIVATION_NONE;
        problem->beta = 0;
        problem->b.groups = 1;
    }
}

enum status validate_problem(const struct problem_request *request, struct problem *problem,
                             struct error *error)
{
    *problem = (struct problem){.alpha = request->alpha,
                                .beta = request->beta,
                                .activation = request->activation,
                                .ragged = request->ragged,
                                .tf32 = request->tf32};
    if (take_views(request, problem, error) || take_sizes(problem, error) ||
        (request->b_count && take_list(request, problem, error)) || check_groups(problem, error) ||
        imply_factors(problem, error) || check_shapes(problem, error) ||
        check_types(problem, error))
        return error->status;
    mark_used(problem);
    return STATUS_OK;
}
