/* The plan of a top-k: one scan, for each round of rows. The best so far lie in D and the ids
 * themselves, so its own scratch is one block of scores, whatever the product's size. */
#include <sys/param.h>

#include "daemon/core/plan/builtin.h"
#include "daemon/core/plan/kin.h"
#include "daemon/core/plan/operations.h"
#include "daemon/core/plan/statement.h"
#include "daemon/core/plan/weight.h"
#include "proto/base/limits.h"

/* None follows from the device's speed, so the cuts, and with them the bits, are the shape's.
 * A large scan's sifted blocks can be larger, since little of them is ever written or read. */
enum {
    ROUND_ROWS = 256, /* With so many, a GPU multiplies for as long as it takes to read B. */
    BLOCK_BYTES = 32 << 20,
    SIFTED_BLOCK_BYTES = 128 << 20,
    LEAST_SIFTED_BLOCKS = 4,
    FIRST_SIFTED_COLS = 16384, /* A tile for nearly every multiprocessor. */
    BLOCK_STEP = 256           /* A cut here keeps B aligned. */
};

_Static_assert(BLOCK_BYTES / ROUND_ROWS / sizeof(double) >= LIMIT_TOPK &&
                   (int)FIRST_SIFTED_COLS >= LIMIT_TOPK,
               "the first block fills a row's k");

struct drafting {
    struct plan *plan;
    struct statement statement; /* Its problem's D stands for the m×n scores. */
    struct scan scan;
};

/* ---- Checking */

static enum status check_factors(const struct source *sources, const struct terms *terms,
                                 struct error *error)
{
    static const enum operand needed[] = {OPERAND_A, OPERAND_B, OPERAND_D, OPERAND_BEST};
    if (terms->ragged)
        return failure(error, STATUS_INVALID, "a top-k is of a dense product, not a ragged one");
    for (size_t i = 0; i < sizeof needed / sizeof *needed; i++)
        if (sources[needed[i]].matrix.groups != 1)
            return failure(error, STATUS_INVALID,
                           sources[needed[i]].forms ? "a top-k takes one matrix as %s, not a stack"
                                                    : "a top-k needs %s",
                           operand_name(needed[i]));
    return STATUS_OK;
}

static enum status check_outputs(const struct source *sources, struct error *error)
{
    const struct matrix *a = &sources[OPERAND_A].matrix;
    const struct matrix *values = &sources[OPERAND_D].matrix, *ids = &sources[OPERAND_BEST].matrix;
    const enum element type = a->type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
    if (values->type != type)
        return failure(error, STATUS_INVALID, "the values of a top-k of %s are %s, but D is %s",
                       element_name(a->type), element_name(type), element_name(values->type));
    if (values->rows != a->rows)
        return failure(error, STATUS_INVALID, "A is " SHAPE " but D, the values, is " SHAPE,
                       SHAPE_OF(a), SHAPE_OF(values));
    if (ids->type != ELEMENT_INT64 || ids->rows != values->rows || ids->cols != values->cols)
        return failure(error, STATUS_INVALID, "ids are %s " SHAPE ", but must be int64 " SHAPE,
                       element_name(ids->type), SHAPE_OF(ids), SHAPE_OF(values));
    if (source_check_output(values, OPERAND_D, error))
        return error->status;
    return source_check_output(ids, OPERAND_BEST, error);
}

static enum status check_k(int64_t k, const struct matrix *b, struct error *error)
{
    if (k > LIMIT_TOPK)
        return failure(error, STATUS_INVALID, "k is %" PRId64 ", but the limit is %d", k,
                       LIMIT_TOPK);
    if (k > b->cols)
        return failure(error, STATUS_INVALID, "k is %" PRId64 ", but B has %" PRId64 " columns", k,
                       b->cols);
    return STATUS_OK;
}

static enum status read_statement(struct statement *statement, struct plan *plan,
                                  struct error *error)
{
    const struct source *sources = statement->sources;
    struct problem *problem = &statement->problem;
    if (statement_gather(statement, plan, error) ||
        check_factors(sources, &plan->outline->terms, error) || check_outputs(sources, error))
        return error->status;
    problem->d.cols = problem->b.cols;
    problem->row_invariant = true;
    if (validate_problem(problem, error))
        return error->status;
    return check_k(sources[OPERAND_D].matrix.cols, &problem->b, error);
}

/* ---- Drafting */

static bool is_input(const struct problem *problem, enum operand operand)
{
    return problem->operands[operand].data && !operand_traits[operand].written;
}

/* The ids go first, since their size keeps the values aligned in an output stream. */
static void add_slots(struct drafting *drafting)
{
    struct plan *plan = drafting->plan;
    struct source *sources = drafting->statement.sources;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        if (!is_input(&drafting->statement.problem, operand))
            continue;
        sources[operand].matrix = drafting->statement.problem.operands[operand];
        weight_add_slots(plan, &sources[operand]);
        plan->slots[sources[operand].slot].may_be_output = false;
    }
    source_add_slots(plan, &sources[OPERAND_BEST]);
    source_add_slots(plan, &sources[OPERAND_D]);
    draft_end_slots(plan);
}

/* A round may start at any row, so A must lie in rows. */
static struct placed place(struct drafting *drafting, enum operand operand)
{
    struct plan *plan = drafting->plan;
    const struct operand_traits *traits = &operand_traits[operand];
    struct layout_rule rule = {0};
    if (traits->is_factor)
        rule = plan->device->ops->layout(plan->device, &drafting->statement.problem, operand);
    rule.column_major &= traits->rows != AXIS_M;
    const struct placed placed =
        weight_place(plan, &drafting->statement.sources[operand], traits->is_factor ? &rule : NULL);
    return traits->rows == AXIS_M ? placed_in_rounds(plan, placed) : placed;
}

static void place_inputs(struct drafting *drafting)
{
    struct product *product = &drafting->scan.product;
    product->problem = drafting->statement.problem;
    problem_narrow(&product->problem, AXIS_M, 0, drafting->plan->round_rows);
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        if (!is_input(&product->problem, operand))
            continue;
        const struct placed placed = place(drafting, operand);
        product_set_operand(product, operand, &placed);
    }
}

static void place_outputs(struct drafting *drafting)
{
    struct scan *scan = &drafting->scan;
    const struct placed ids = place(drafting, OPERAND_BEST), values = place(drafting, OPERAND_D);
    scan->ids = ids.matrix;
    scan->ids_site = ids.site;
    scan->values = values.matrix;
    scan->values_site = values.site;
}

static void reserve_sieve(struct drafting *drafting, int64_t rows)
{
    struct scan *scan = &drafting->scan;
    const struct placed bars =
        placed_in_scratch(drafting->plan, ELEMENT_F32, 1, roundup(rows, SIEVE_ROWS), 1);
    const struct placed marks =
        placed_in_scratch(drafting->plan, ELEMENT_UINT8, howmany(rows, SIEVE_ROWS),
                          howmany(scan->block_cols, SIEVE_COLS), 1);
    scan->bars = bars.matrix;
    scan->bars_site = bars.site;
    scan->marks = marks.matrix;
    scan->marks_site = marks.site;
}

static void reserve_scores(struct drafting *drafting)
{
    struct scan *scan = &drafting->scan;
    const struct matrix all = scan->product.problem.d;
    const bool sifts =
        drafting->plan->device->sifts && all.type == ELEMENT_F32 && all.cols > FIRST_SIFTED_COLS;
    const int64_t col_bytes = all.rows * (int64_t)element_size(all.type);
    const int64_t larger = MIN(SIFTED_BLOCK_BYTES / col_bytes, all.cols / LEAST_SIFTED_BLOCKS);
    const int64_t fitting = MAX(BLOCK_BYTES / col_bytes, sifts ? larger : 0);
    const int64_t most = sifts ? SELECT_MOST_SIFTED_COLS : SELECT_MOST_COLS;
    scan->block_cols = MIN(MIN(fitting, most) / BLOCK_STEP * BLOCK_STEP, all.cols);
    scan->first_cols = sifts ? FIRST_SIFTED_COLS : scan->block_cols;
    if (sifts)
        reserve_sieve(drafting, all.rows);
    struct placed scores =
        placed_in_scratch(drafting->plan, all.type, all.rows, scan->block_cols, LAYOUT_BASE_BYTES);
    scores.matrix.cols = all.cols;
    product_set_operand(&scan->product, OPERAND_D, &scores);
}

enum status topk_draft(struct plan *plan, struct error *error)
{
    struct drafting drafting = {.plan = plan,
                                .scan.smallest_first = plan->outline->terms.smallest_first};
    if (read_statement(&drafting.statement, plan, error))
        return error->status;
    plan->counts = true;
    const struct matrix *values = &drafting.statement.sources[OPERAND_D].matrix;
    if (matrix_is_empty(values)) {
        draft_end_slots(plan);
        return STATUS_OK;
    }
    draft_set_rounds(plan, values->rows, ROUND_ROWS);
    add_slots(&drafting);
    place_inputs(&drafting);
    place_outputs(&drafting);
    reserve_scores(&drafting);
    operations_add_scan(plan, &drafting.scan);
    kin_prepare(plan, plan->total_rows);
    return STATUS_OK;
}
