#include "daemon/core/plan/source.h"

#include "proto/problem/overlap.h"

static const struct layout_rule any_order = {true, true, 1};

/* ---- Reading */

static enum status read_listed(struct source *source, const struct form *form, struct error *error)
{
    const char *name = form_is_plane(form) ? form_name(form) : operand_list_name(form->operand);
    const struct matrix each = form_matrix(form), first = form_matrix(source->forms);
    const uint32_t i = source->listed_count++;
    if (!source->forms->listed)
        return failure(error, STATUS_INVALID, "%s is given both as one view and as %s",
                       operand_name(form->operand), form->operand == OPERAND_B ? name : "a list");
    if (matrix_check(&each, form_name(form), error))
        return failure(error, error->status, "%s[%u]: %s", name, i, error->message);
    if (each.groups != 1)
        return failure(error, STATUS_INVALID, "%s[%u] is a stack, not one matrix", name, i);
    if (each.type != first.type || each.rows != first.rows || each.cols != first.cols)
        return failure(error, STATUS_INVALID, "%s[%u] is %s " SHAPE " but %s[0] is %s " SHAPE, name,
                       i, element_name(each.type), SHAPE_OF(&each), name, element_name(first.type),
                       SHAPE_OF(&first));
    source->matrix = first;
    source->matrix.groups = source->listed_count;
    source->matrix.group_stride = 0;
    return STATUS_OK;
}

enum status source_read_form(struct source *source, const struct form *form, struct error *error)
{
    if (!source->forms)
        *source = (struct source){.forms = form, .matrix = form_matrix(form)};
    return form->listed ? read_listed(source, form, error) : STATUS_OK;
}

enum status sources_read(const struct outline *outline, struct source sources[OPERAND_TOTAL],
                         struct error *error)
{
    for (const struct form *form = outline->forms; form < outline->forms + outline->form_count;
         form++)
        if (form->role == FORM_OPERAND && source_read_form(&sources[form->operand], form, error))
            return error->status;
    for (enum operand operand = 0; operand < OPERAND_TOTAL; operand++) {
        const struct source *source = &sources[operand];
        const char *name =
            source->listed_count ? operand_list_name(operand) : operand_name(operand);
        if (source->forms && matrix_check(&source->matrix, name, error))
            return error->status;
    }
    return STATUS_OK;
}

enum status source_check_output(const struct matrix *matrix, enum operand operand,
                                struct error *error)
{
    struct overlap_search search = {0};
    if (matrix_is_empty(matrix) || !overlap_within(&search, matrix))
        return STATUS_OK;
    return failure(error, STATUS_INVALID, "%s overlaps itself%s", operand_name(operand),
                   overlap_doubt(&search));
}

void source_add_slots(struct plan *plan, struct source *source)
{
    source->slot = plan->bound_count;
    if (!source->listed_count)
        draft_add_slot(plan, source->forms, &source->matrix);
    for (uint32_t i = 0; i < source->listed_count; i++) {
        const struct matrix view = form_matrix(&source->forms[i]);
        draft_add_slot(plan, &source->forms[i], &view)->listed = (int32_t)i;
    }
}

/* ---- Placing */

/* One value that stands for many is copied once, where the device allows a stride of 0. */
static struct matrix without_repeats(struct matrix matrix, bool is_factor)
{
    if (matrix.group_stride == 0)
        matrix.groups = 1;
    if (!is_factor && matrix.row_stride == 0)
        matrix.rows = 1;
    if (!is_factor && matrix.col_stride == 0)
        matrix.cols = 1;
    return matrix;
}

static void place_one(struct plan *plan, const struct source *source,
                      const struct layout_rule *rule, struct placed *placed)
{
    struct matrix *matrix = &placed->matrix, there;
    if (!draft_try_in_place(plan, source->slot, source->forms, rule, &there)) {
        const struct matrix distinct =
            without_repeats(plan->slots[source->slot].view, rule != NULL);
        there = layout_repack(rule ? rule : &any_order, &distinct);
        placed->site = draft_reserve(plan, &there);
        placed->move = draft_add_copy(plan, source->slot, &there, placed->site);
    }
    matrix->group_stride = there.groups == matrix->groups ? there.group_stride : 0;
    matrix->row_stride = there.rows == matrix->rows ? there.row_stride : 0;
    matrix->col_stride = there.cols == matrix->cols ? there.col_stride : 0;
}

static bool try_list_in_place(struct plan *plan, const struct source *source,
                              const struct layout_rule *rule, struct placed *placed)
{
    struct matrix first, each;
    if (!draft_try_in_place(plan, source->slot, source->forms, rule, &first))
        return false;
    for (uint32_t i = 1; i < source->listed_count; i++)
        if (!draft_try_in_place(plan, source->slot + i, &source->forms[i], rule, &each) ||
            each.row_stride != first.row_stride || each.col_stride != first.col_stride)
            return false;
    placed->matrix.row_stride = first.row_stride;
    placed->matrix.col_stride = first.col_stride;
    return placed->is_list = plan->has_lists = true;
}

static void place_list_as_stack(struct plan *plan, const struct source *source,
                                const struct layout_rule *rule, struct placed *placed)
{
    const struct matrix *stack = &placed->matrix;
    placed->matrix = layout_repack(rule, stack);
    const struct matrix each = matrix_group(stack, 0);
    struct site site = placed->site = draft_reserve(plan, stack);
    for (uint32_t i = 0; i < source->listed_count; i++) {
        draft_add_copy(plan, source->slot + i, &each, site);
        site.offset_bytes += (uint64_t)stack->group_stride * element_size(stack->type);
    }
}

/* Only a product's B, or a plane of it, can be used as a list. */
struct placed source_place(struct plan *plan, const struct source *source,
                           const struct layout_rule *rule)
{
    struct placed placed = {.matrix = source->matrix, .site.slot = source->slot};
    if (source->listed_count <= 1)
        place_one(plan, source, rule, &placed);
    else if (!rule || !try_list_in_place(plan, source, rule, &placed))
        place_list_as_stack(plan, source, rule ? rule : &any_order, &placed);
    placed.matrix.data = UNPLACED;
    return placed;
}

struct placed placed_in_scratch(struct plan *plan, enum element type, int64_t rows, int64_t cols,
                                int64_t align_bytes)
{
    const struct layout_rule rule = {.row_major = true, .align_bytes = align_bytes};
    struct placed placed = {.matrix = {.type = type, .groups = 1, .rows = rows, .cols = cols}};
    if (matrix_is_empty(&placed.matrix))
        return placed;
    placed.matrix = layout_repack(&rule, &placed.matrix);
    placed.site = draft_reserve(plan, &placed.matrix);
    placed.matrix.data = UNPLACED;
    return placed;
}

struct placed placed_in_rounds(const struct plan *plan, struct placed whole)
{
    whole.matrix.rows = plan->round_rows;
    whole.site.in_rounds = true;
    return whole;
}
