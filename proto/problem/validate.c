#include "proto/problem/validate.h"

#include <inttypes.h>
#include <stddef.h>
#include <sys/param.h>

#include "proto/base/limits.h"

static bool is_given(const struct matrix *matrix)
{
    return matrix->type != ELEMENT_NONE;
}

/* Takes a row or a column as a vector along the operand's one axis. */
static enum status take_vector(struct problem *problem, enum operand operand, int64_t length,
                               struct error *error)
{
    const struct operand_traits *traits = &operand_traits[operand];
    const struct matrix *given = &problem->operands[operand];
    struct matrix row = given->rows == 1 ? *given : matrix_transposed(given);
    if (traits->broadcasts && row.rows == 1 && row.cols == 1) {
        row.cols = length;
        row.col_stride = 0;
    }
    if (row.rows != 1 || row.cols != length)
        return failure(error, STATUS_INVALID, "%s is " SHAPE ", but must be a vector of %s%" PRId64,
                       traits->name, SHAPE_OF(given), traits->broadcasts ? "1 or " : "", length);
    problem->operands[operand] = traits->rows ? matrix_transposed(&row) : row;
    return STATUS_OK;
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
    return take_vector(problem, OPERAND_SIZES, groups, error);
}

/* An input that is the same for every product becomes one matrix. */
static enum status check_batch(struct problem *problem, struct error *error)
{
    for (enum operand operand = 0; operand < OPERAND_D; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        if (is_given(matrix) && matrix->groups != 1 && matrix->groups != problem->d.groups)
            return failure(error, STATUS_INVALID,
                           "%s is a stack of %" PRId64 " but D is a stack of %" PRId64,
                           operand_name(operand), matrix->groups, problem->d.groups);
        if (is_given(matrix) && matrix->group_stride == 0)
            matrix->groups = 1;
    }
    return STATUS_OK;
}

static enum status check_groups(struct problem *problem, struct error *error)
{
    if (problem_batch_count(problem) > 1)
        return check_batch(problem, error);
    const int64_t groups = problem->ragged ? problem->sizes.cols : 1;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        const bool may_repeat = operand_traits[operand].stacking == STACKS_IF_GIVEN;
        const int64_t wanted = problem_stacks(problem, operand) ? groups : 1;
        if (!is_given(matrix))
            continue;
        if (matrix->groups == 1 && (may_repeat || wanted == 0)) {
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
    const struct matrix *a = &problem->a, *b = &problem->b, *d = &problem->d;
    if (a->cols != b->rows)
        return failure(error, STATUS_INVALID, "A is " SHAPE " but B is " SHAPE "%s", SHAPE_OF(a),
                       SHAPE_OF(b),
                       a->cols == b->cols   ? "; did you mean to transpose B?"
                       : a->rows == b->rows ? "; did you mean to transpose A?"
                                            : "");
    if (d->rows != a->rows || d->cols != b->cols)
        return failure(error, STATUS_INVALID, "D is " SHAPE " but the product is " SHAPE,
                       SHAPE_OF(d), a->rows, b->cols);
    if (!is_given(&problem->c) && problem->beta != 0)
        return failure(error, STATUS_INVALID, "beta is %g, but there is no C", problem->beta);
    return STATUS_OK;
}

static enum status check_epilogue_shape(struct problem *problem, enum operand operand,
                                        struct error *error)
{
    const struct operand_traits *traits = &operand_traits[operand];
    const struct matrix *matrix = &problem->operands[operand], *d = &problem->d;
    if (!traits->rows || !traits->cols)
        return take_vector(problem, operand,
                           problem_length(problem, traits->rows ? traits->rows : traits->cols),
                           error);
    if (matrix->rows != d->rows || matrix->cols != d->cols)
        return failure(error, STATUS_INVALID, "%s is " SHAPE " but D is " SHAPE, traits->name,
                       SHAPE_OF(matrix), SHAPE_OF(d));
    return STATUS_OK;
}

static enum status check_epilogue_type(const struct problem *problem, enum operand operand,
                                       struct error *error)
{
    const struct operand_traits *traits = &operand_traits[operand];
    const enum element type = problem->operands[operand].type, d = problem->d.type;
    const bool takes_f32 = traits->takes_f32 && d != ELEMENT_INT32;
    if ((takes_f32 && type == ELEMENT_F32) || (traits->takes_d_type && type == d))
        return STATUS_OK;
    if (!takes_f32 && !traits->takes_d_type)
        return failure(error, STATUS_INVALID, "an int32 D takes no scales, but %s is given",
                       traits->name);
    return failure(error, STATUS_INVALID, "%s is %s, but with a D of %s it must be %s%s",
                   traits->name, element_name(type), element_name(d),
                   traits->takes_d_type ? element_name(d) : "f32",
                   traits->takes_d_type && takes_f32 && d != ELEMENT_F32 ? " or f32" : "");
}

static enum status check_block_scale(const struct problem *problem, enum operand operand,
                                     int64_t rows, int64_t cols, struct error *error)
{
    const struct matrix *scale = &problem->operands[operand];
    const enum element type = scale->type;
    if (!is_given(scale))
        return failure(error, STATUS_INVALID, "scale_block is given, but there is no %s",
                       operand_name(operand));
    if (type != ELEMENT_F32 && type != ELEMENT_F16 && type != ELEMENT_BF16 && type != ELEMENT_E8M0)
        return failure(error, STATUS_INVALID, "%s is %s, but must be f32, f16, bf16 or e8m0",
                       operand_name(operand), element_name(type));
    if (scale->rows != rows || scale->cols != cols)
        return failure(
            error, STATUS_INVALID, "%s is " SHAPE ", but in blocks of %d it must be " SHAPE "%s",
            operand_name(operand), SHAPE_OF(scale), SCALE_BLOCK, rows, cols,
            scale->rows == cols && scale->cols == rows ? "; did you mean to transpose it?" : "");
    return STATUS_OK;
}

static enum status check_block_scales(const struct problem *problem, struct error *error)
{
    const int64_t depth = howmany(problem->a.cols, SCALE_BLOCK);
    if (!element_is_fp8(problem->a.type))
        return failure(error, STATUS_INVALID, "scale_block is for fp8 inputs, but A is %s",
                       element_name(problem->a.type));
    if (problem->ragged == RAGGED_K)
        return failure(error, STATUS_UNSUPPORTED, "scale_block is not for a ragged-K product");
    if (check_block_scale(problem, OPERAND_SCALE_A, problem->d.rows, depth, error))
        return error->status;
    return check_block_scale(problem, OPERAND_SCALE_B, depth, howmany(problem->d.cols, SCALE_BLOCK),
                             error);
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
    const bool is_used[] = {[USED_WITH_OUTPUT] = has_output,
                            [USED_WITH_TERM] =
                                has_output && problem->alpha != 0 && problem->a.cols > 0,
                            [USED_WITH_BETA] = has_output && problem->beta != 0,
                            [USED_ALWAYS] = true};
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const struct operand_traits *traits = &operand_traits[operand];
        struct matrix *matrix = &problem->operands[operand];
        const bool used =
            is_given(matrix) && is_used[traits->use] && (has_groups || traits->written);
        matrix->data = used ? UNPLACED : NULL;
    }
    if (!has_groups) { /* Every row is past the last group. */
        problem->ragged = RAGGED_NONE;
        problem->activation = ACTIVATION_NONE;
        problem->beta = 0;
        problem->b.groups = 1;
    }
}

enum status validate_problem(struct problem *problem, struct error *error)
{
    if (!is_given(&problem->d))
        return failure(error, STATUS_INVALID, "there is no D");
    if (take_sizes(problem, error) || check_groups(problem, error) ||
        imply_factors(problem, error) || check_shapes(problem, error) ||
        check_types(problem, error) ||
        (problem->has_block_scales && check_block_scales(problem, error)))
        return error->status;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        if (problem_has_in_epilogue(problem, operand) && is_given(&problem->operands[operand]) &&
            (check_epilogue_shape(problem, operand, error) ||
             check_epilogue_type(problem, operand, error)))
            return error->status;
    mark_used(problem);
    return STATUS_OK;
}
