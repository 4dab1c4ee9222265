/* The plan that takes some rows of a table: a check of the ids, and a gather. */
#include "daemon/core/plan/builtin.h"
#include "daemon/core/plan/operations.h"

/* Leaves the ids as a column. */
static enum status check(struct source *sources, struct error *error)
{
    const struct matrix *table = &sources[OPERAND_TABLE].matrix;
    const struct matrix *rows = &sources[OPERAND_ROWS].matrix, given = sources[OPERAND_IDS].matrix;
    struct matrix *ids = &sources[OPERAND_IDS].matrix;
    for (enum operand operand = OPERAND_TABLE; operand <= OPERAND_ROWS; operand++)
        if (sources[operand].matrix.groups != 1)
            return failure(error, STATUS_INVALID,
                           sources[operand].forms ? "%s is a stack, not one matrix"
                                                  : "there is no %s",
                           operand_name(operand));
    if (ids->type != ELEMENT_INT32 && ids->type != ELEMENT_INT64)
        return failure(error, STATUS_INVALID, "ids are %s, but must be int32 or int64",
                       element_name(ids->type));
    if (ids->cols != 1)
        *ids = matrix_transposed(ids);
    if (ids->cols != 1)
        return failure(error, STATUS_INVALID, "ids are " SHAPE ", but must be a vector",
                       SHAPE_OF(&given));
    if (rows->type != table->type || rows->rows != ids->rows || rows->cols != table->cols)
        return failure(error, STATUS_INVALID, "rows is %s " SHAPE ", but must be %s " SHAPE,
                       element_name(rows->type), SHAPE_OF(rows), element_name(table->type),
                       ids->rows, table->cols);
    return source_check_output(rows, OPERAND_ROWS, error);
}

static struct placed place(struct plan *plan, const struct source *source)
{
    return matrix_is_empty(&source->matrix) ? (struct placed){.matrix = source->matrix}
                                            : source_place(plan, source, NULL);
}

static void add_operations(struct plan *plan, const struct source *sources)
{
    const struct placed table = place(plan, &sources[OPERAND_TABLE]);
    const struct placed ids = placed_in_rounds(plan, place(plan, &sources[OPERAND_IDS]));
    const struct placed rows = placed_in_rounds(plan, place(plan, &sources[OPERAND_ROWS]));
    plan->notes_bytes = sizeof(struct notes);
    plan->index_limit = table.matrix.rows;
    operations_add_pass(plan, &(struct pass){.kind = PASS_ROUTE, .most = table.matrix.rows - 1},
                        PASS_OPERANDS([PASS_INDICES] = &ids));
    if (rows.matrix.data)
        operations_add_pass(
            plan, &(struct pass){.kind = PASS_GATHER},
            PASS_OPERANDS([PASS_TO] = &rows, [PASS_FROM] = &table, [PASS_INDICES] = &ids));
}

enum status take_draft(struct plan *plan, struct error *error)
{
    struct source sources[OPERAND_TOTAL] = {0};
    if (sources_read(plan->outline, sources, error) || check(sources, error))
        return error->status;
    plan->counts = true;
    const int64_t count = sources[OPERAND_IDS].matrix.rows;
    for (enum operand operand = OPERAND_TABLE; operand <= OPERAND_ROWS && count; operand++)
        if (!matrix_is_empty(&sources[operand].matrix))
            source_add_slots(plan, &sources[operand]);
    draft_end_slots(plan);
    if (count) {
        draft_set_rounds(plan, count, ROUTE_MOST_INDICES);
        add_operations(plan, sources);
    }
    return STATUS_OK;
}
