/* Turns the command line into problems. The daemon judges them; the checks here are those whose
 * remedy is a flag, and those that the shape of D depends on. */
#include <inttypes.h>
#include <stdlib.h>

#include "client/cli/calls/library.h"
#include "client/cli/calls/progress.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/factors.h"
#include "client/cli/files/convert.h"
#include "client/cli/files/sink.h"
#include "client/cli/terminal/figure.h"

enum role {
    A,
    B,
    C,
    BIAS,
    SCALE_A,
    SCALE_B,
    SIZES,
    ROLE_COUNT
};

struct product {
    const struct arguments *arguments;
    struct operand operands[ROLE_COUNT];
    struct weight weight; /* What B stands for, if it is quantised. */
    gemmd_problem problem;
    struct shape d;
    struct checkpoint result;
};

static enum element type_flag(const struct product *product, enum flag flag)
{
    return (enum element)arguments_number(product->arguments, flag, ELEMENT_NONE);
}

static enum status open_operands(struct product *product, gemmd *connection, struct error *error)
{
    const struct arguments *arguments = product->arguments;
    const char *const names[ROLE_COUNT] = {
        [C] = arguments_text(arguments, FLAG_ADD),
        [BIAS] = arguments_text(arguments, FLAG_BIAS),
        [SCALE_A] = arguments_text(arguments, FLAG_SCALE_A),
        [SCALE_B] = arguments_text(arguments, FLAG_SCALE_B),
        [SIZES] = arguments_text(arguments, FLAG_SIZES),
    };
    if (factors_open(&product->operands[A], &product->operands[B], &product->weight, arguments,
                     connection, error))
        return error->status;
    for (enum role role = C; role < ROLE_COUNT; role++)
        if (operand_open(&product->operands[role], names[role], arguments, connection, error))
            return error->status;
    return STATUS_OK;
}

/* Bias and scales go to the type that the epilogue runs in. C might lose digits, so it waits to be
 * asked. */
static enum status convert_terms(struct product *product, struct error *error)
{
    struct operand *operands = product->operands;
    const enum element input = operands[A].shape.type, c = operands[C].shape.type;
    const bool scaled = operands[SCALE_A].name || operands[SCALE_B].name;
    enum element d = type_flag(product, FLAG_OUT_DTYPE);
    const bool asked = d || type_flag(product, FLAG_DTYPE);
    if (!d)
        d = input == ELEMENT_INT8 && scaled ? ELEMENT_F32 : element_default_output(input);
    product->d.type = d;
    if (c && c != d && !asked)
        return failure(error, STATUS_INVALID,
                       "C is %s but D is %s; name the type of both with --out-dtype",
                       element_name(c), element_name(d));
    const enum element bias = d == ELEMENT_F64 || d == ELEMENT_INT32 ? d : ELEMENT_F32;
    if (operand_convert(&operands[C], d, error) || operand_convert(&operands[BIAS], bias, error) ||
        operand_convert(&operands[SCALE_A], ELEMENT_F32, error) ||
        operand_convert(&operands[SCALE_B], ELEMENT_F32, error))
        return error->status;
    return operand_convert(&operands[SIZES], ELEMENT_INT64, error);
}

/* As in NumPy, a vector is a row on the left and a column on the right. */
static enum status view_factors(struct product *product, struct error *error)
{
    const struct shape *a_shape = &product->operands[A].shape,
                       *b_shape = &product->operands[B].shape;
    gemmd_view a = operand_view(&product->operands[A]);
    gemmd_view b =
        product->weight.is_quantized ? product->weight.view : operand_view(&product->operands[B]);
    if (a_shape->rank > 1 && arguments_text(product->arguments, FLAG_TRANSPOSE_A))
        a = gemmd_transpose(a);
    if (b_shape->rank < 2 || arguments_text(product->arguments, FLAG_TRANSPOSE_B))
        b = gemmd_transpose(b);
    product->problem.a = a;
    product->problem.b = b;
    if (a.cols == b.rows)
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "A is %" PRId64 "x%" PRId64 " but B is %" PRId64 "x%" PRId64 "%s", a.rows,
                   a.cols, b.rows, b.cols,
                   a.cols == b.cols   ? "; would --transpose-b help?"
                   : a.rows == b.rows ? "; would --transpose-a help?"
                                      : ", and A's columns must be as many as B's rows");
}

static int64_t group_count(const struct product *product)
{
    const gemmd_view sizes = operand_view(&product->operands[SIZES]);
    return sizes.rows * sizes.cols;
}

/* Without --sizes, a stack on either side is a batch of products, and D is a stack too. */
static enum status shape_result(struct product *product, struct error *error)
{
    const struct shape *a = &product->operands[A].shape, *b = &product->operands[B].shape;
    const gemmd_ragged ragged = product->problem.ragged;
    struct shape *d = &product->d;
    if (ragged && (a->rank != 2 || b->rank != (ragged == GEMMD_RAGGED_M ? 3 : 2)))
        return failure(error, STATUS_INVALID,
                       "A is %s and B is %s, but --ragged m takes a matrix and a stack of them, "
                       "and --ragged k two matrices",
                       figure_sides(a).text, figure_sides(b).text);
    if (a->rank == 3 && b->rank == 3 && a->sides[0] != b->sides[0])
        return failure(error, STATUS_INVALID, "A has %" PRId64 " matrices but B has %" PRId64,
                       a->sides[0], b->sides[0]);
    if (ragged == GEMMD_RAGGED_K)
        d->sides[d->rank++] = group_count(product);
    else if (!ragged && (a->rank == 3 || b->rank == 3))
        d->sides[d->rank++] = (a->rank == 3 ? a : b)->sides[0];
    if (a->rank > 1)
        d->sides[d->rank++] = product->problem.a.rows;
    if (b->rank > 1)
        d->sides[d->rank++] = product->problem.b.cols;
    return checkpoint_add(&product->result, "d", 1, d, error);
}

static bool is_batch(const struct product *product)
{
    return !product->problem.ragged &&
           (product->operands[A].shape.rank == 3 || product->operands[B].shape.rank == 3);
}

/* D, or C in the shape of D, with the sides that vectors dropped put back. */
static gemmd_view view_as_result(const struct product *product, const struct operand *operand)
{
    const bool stacked = is_batch(product) || product->problem.ragged == GEMMD_RAGGED_K;
    const int64_t m = product->problem.a.rows, n = product->problem.b.cols;
    struct operand whole = *operand;
    whole.shape = stacked ? (struct shape){operand->shape.type, 3, {product->d.sides[0], m, n}}
                          : (struct shape){operand->shape.type, 2, {m, n}};
    return operand_view(&whole);
}

/* Whether two shapes differ only by sides of 1. */
static bool fits(const struct shape *left, const struct shape *right)
{
    for (int i = 0, j = 0;; i++, j++) {
        while (i < left->rank && left->sides[i] == 1)
            i++;
        while (j < right->rank && right->sides[j] == 1)
            j++;
        if (i == left->rank || j == right->rank)
            return i == left->rank && j == right->rank;
        if (left->sides[i] != right->sides[j])
            return false;
    }
}

/* In a ragged product, a bias or a scale of B with a row for each group is a stack of rows. */
static enum status view_by_column(const struct product *product, enum role role, gemmd_view *view,
                                  struct error *error)
{
    *view = operand_view(&product->operands[role]);
    const bool column = view->cols == 1 && view->rows == product->problem.b.cols;
    if (!product->problem.ragged || view->groups || view->rows < 2 ||
        view->rows != group_count(product) || (column && role == BIAS))
        return STATUS_OK;
    if (column)
        return failure(error, STATUS_INVALID,
                       "--scale-b may have a value for each group or for each column; give a row "
                       "of %" PRId64 " for each group, or one row for all",
                       view->rows);
    view->groups = view->rows;
    view->group_stride = view->row_stride;
    view->rows = 1;
    return STATUS_OK;
}

static enum status view_terms(struct product *product, struct error *error)
{
    const struct operand *operands = product->operands, *c = &operands[C];
    gemmd_problem *problem = &product->problem;
    if (c->name && !fits(&c->shape, &product->d))
        return failure(error, STATUS_INVALID, "C is %s but D is %s", figure_sides(&c->shape).text,
                       figure_sides(&product->d).text);
    problem->c = view_as_result(product, c);
    problem->scale_a = operand_view(&operands[SCALE_A]);
    problem->sizes = operand_view(&operands[SIZES]);
    if (view_by_column(product, BIAS, &problem->bias, error))
        return STATUS_INVALID;
    return view_by_column(product, SCALE_B, &problem->scale_b, error);
}

static void pick_group(gemmd_view *view, size_t group)
{
    view->offset += (int64_t)group * view->group_stride;
    view->groups = view->group_stride = 0;
}

static void pick_problem(gemmd_problem *batch, size_t index)
{
    pick_group(&batch->a, index);
    pick_group(&batch->b, index);
    pick_group(&batch->c, index);
    pick_group(&batch->d, index);
}

static enum status compute(struct product *product, gemmd *connection, struct error *error)
{
    const struct operand d = {.shape = product->d, .content = product->result};
    const size_t count = is_batch(product) ? (size_t)product->d.sides[0] : 1;
    product->problem.d = view_as_result(product, &d);
    if (count == 0)
        return STATUS_OK;
    gemmd_problem *problems = calloc(count, sizeof *problems);
    if (!problems)
        return failure(error, STATUS_NO_MEMORY, "no memory for %zu problems", count);
    for (size_t i = 0; i < count; i++) {
        problems[i] = product->problem;
        if (is_batch(product))
            pick_problem(&problems[i], i);
    }
    gemmd_call *call;
    enum status status = library_check(gemmd_matmul(connection, problems, count, &call), error);
    if (!status)
        status = progress_wait("matmul", call, error);
    free(problems);
    return status;
}

static gemmd_problem problem_of(const struct arguments *arguments)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.alpha = arguments_number(arguments, FLAG_ALPHA, 1);
    if (arguments_text(arguments, FLAG_ADD))
        problem.beta = arguments_number(arguments, FLAG_BETA, 1);
    if (arguments_text(arguments, FLAG_SIZES))
        problem.ragged = (gemmd_ragged)arguments_number(arguments, FLAG_RAGGED, GEMMD_RAGGED_M);
    problem.activation =
        (gemmd_activation)arguments_number(arguments, FLAG_ACTIVATION, GEMMD_NO_ACTIVATION);
    problem.flags = arguments_text(arguments, FLAG_TF32) ? GEMMD_TF32 : 0;
    return problem;
}

enum status command_matmul(const struct arguments *arguments, gemmd *connection,
                           struct error *error)
{
    struct product product = {.arguments = arguments, .problem = problem_of(arguments)};
    const bool failed = open_operands(&product, connection, error) ||
                        convert_terms(&product, error) || view_factors(&product, error) ||
                        shape_result(&product, error) || view_terms(&product, error) ||
                        sink_open(arguments_text(arguments, FLAG_OUTPUT), &product.result, error) ||
                        checkpoint_map(&product.result, error) ||
                        compute(&product, connection, error) || sinks_commit(error);
    if (!failed)
        convert_check_result(&product.result, "D");
    sinks_discard();
    checkpoint_fini(&product.result);
    weight_fini(&product.weight);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        operand_fini(&product.operands[role]);
    return failed ? error->status : STATUS_OK;
}
