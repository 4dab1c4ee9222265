#include "daemon/core/plan/kin.h"

#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

enum {
    KIN_MOST_ROWS = 256 /* A taller run gains little from company. */
};

static bool is_cargo(enum operand operand)
{
    return operand_traits[operand].rows == AXIS_M;
}

/* What kin have in common of a form. */
static struct form without_rows(const struct form *form)
{
    if (!is_cargo(form->operand))
        return *form;
    const bool is_vector = operand_traits[form->operand].broadcasts;
    return (struct form){.groups = 1,
                         .cols = is_vector ? 1 : form->cols,
                         .type = form->type,
                         .operand = form->operand};
}

static uint64_t hash_kin(const struct outline *outline)
{
    uint64_t hash = XXH3_64bits(&outline->terms, sizeof outline->terms);
    for (uint32_t i = 0; i < outline->form_count; i++) {
        const struct form form = without_rows(&outline->forms[i]);
        hash = XXH3_64bits_withSeed(&form, sizeof form, hash);
    }
    return hash | 1;
}

/* Where the operations find the slot. Gives whether a move takes it there. */
static bool find_cargo(const struct plan *plan, uint32_t slot, struct cargo *cargo)
{
    *cargo = (struct cargo){slot, plan->slots[slot].layout, {.slot = slot}};
    for (uint32_t i = 0; i < plan->upload_count + plan->download_count; i++) {
        const struct move *move = &plan->moves[i];
        if (move->from.slot != slot && move->to.slot != slot)
            continue;
        const struct matrix *copy = move->from.slot == slot ? &move->copy.to : &move->copy.from;
        cargo->site = move->from.slot == slot ? move->to : move->from;
        cargo->matrix.row_stride = copy->rows == cargo->matrix.rows ? copy->row_stride : 0;
        cargo->matrix.col_stride = copy->cols == cargo->matrix.cols ? copy->col_stride : 0;
        return true;
    }
    return false;
}

void kin_prepare(struct plan *plan, int64_t rows)
{
    uint32_t moved_count = 0;
    if (!plan->device->stacks || rows > KIN_MOST_ROWS || plan_round_count(plan) > 1 ||
        plan->outline->terms.has_block_scales)
        return;
    for (uint32_t i = 0; i < plan->coded_count; i++)
        if (plan->coded[i].coding.planes[PLANE_G_IDX].data)
            return; /* A bad index must not fail runs that do not use its expert. */
    for (uint32_t slot = 0; slot < plan->bound_count; slot++)
        if (is_cargo(plan->slots[slot].operand))
            moved_count += find_cargo(plan, slot, &plan->cargo[plan->cargo_count++]);
    if (moved_count < plan->upload_count + plan->download_count)
        return; /* A weight is its own copy. */
    plan->kin = hash_kin(plan->outline);
    plan->kin_rows = rows;
}

static bool outlines_match(const struct outline *a, const struct outline *b)
{
    const struct terms *p = &a->terms, *q = &b->terms;
    // NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): -0 and NaN count by their bits.
    if (memcmp(p, q, sizeof *p) != 0 || a->no_repacks != b->no_repacks ||
        a->form_count != b->form_count)
        return false;
    for (uint32_t i = 0; i < a->form_count; i++) {
        const struct form first = without_rows(&a->forms[i]), second = without_rows(&b->forms[i]);
        if (memcmp(&first, &second, sizeof first) != 0)
            return false;
    }
    return true;
}

bool kin_match(const struct placement *a, const struct placement *b)
{
    const struct plan *plan = a->plan;
    if (plan->kin != b->plan->kin || plan->bound_count != b->plan->bound_count)
        return false;
    for (uint32_t slot = 0; slot < plan->bound_count; slot++)
        if (a->addresses[slot] != b->addresses[slot] && !is_cargo(plan->slots[slot].operand))
            return false;
    return plan == b->plan || outlines_match(plan->outline, b->plan->outline);
}

void kin_outline(const struct plan *plan, int64_t rows, struct outline *taller)
{
    static const struct layout_rule suits_any = {.row_major = true, .align_bytes = 128};
    memcpy(taller, plan->outline, outline_bytes(plan->outline->form_count));
    for (struct form *form = taller->forms; form < taller->forms + taller->form_count; form++) {
        if (!is_cargo(form->operand))
            continue;
        *form = without_rows(form);
        form->rows = rows;
        const struct matrix shape = form_matrix(form), packed = layout_repack(&suits_any, &shape);
        *form = form_of(&packed, form->operand, BUFFER_SCRATCH, 0);
    }
}
