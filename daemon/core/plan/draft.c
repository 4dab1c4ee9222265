#include "daemon/core/plan/draft.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/core/plan/pieces.h"

static size_t count_quantized(const struct outline *outline)
{
    size_t count = 0;
    for (uint32_t i = 0; i < outline->form_count; i++)
        count += outline->forms[i].role == FORM_TERMS;
    return count;
}

struct plan *draft_create(const struct device *device, const struct outline *outline,
                          uint32_t most_operations)
{
    const size_t forms = outline->form_count, coded = count_quantized(outline);
    const size_t size_bytes = sizeof(struct plan) + (forms + 2) * sizeof(struct slot) +
                              forms * sizeof(struct move) + coded * sizeof(struct coded) +
                              most_operations * sizeof(struct operation) + outline_bytes(forms);
    struct plan *plan = calloc(1, size_bytes);
    if (!plan)
        return NULL;
    plan->device = device;
    plan->size_bytes = size_bytes;
    plan->whole = true;
    plan->slots = (struct slot *)(plan + 1);
    plan->moves = (struct move *)(plan->slots + forms + 2);
    plan->coded = (struct coded *)(plan->moves + forms);
    plan->operations = (struct operation *)(plan->coded + coded);
    plan->outline = memcpy(plan->operations + most_operations, outline, outline_bytes(forms));
    return plan;
}

struct slot *draft_add_slot(struct plan *plan, const struct form *form, const struct matrix *view)
{
    const struct operand_traits *traits = &operand_traits[form->operand];
    struct slot *slot = &plan->slots[plan->bound_count++];
    *slot = (struct slot){.name = form_name(form),
                          .operand = form->operand,
                          .plane = (int8_t)(form_is_plane(form) ? (int)form_plane(form) : -1),
                          .listed = -1,
                          .kind = form->kind,
                          .written = traits->written,
                          .may_be_output = traits->use == USED_WITH_BETA,
                          .view = *view,
                          .layout = *view,
                          .extent = matrix_extent(view),
                          .output_offset = plan->output_bytes};
    slot->view.data = NULL;
    slot->layout.data = UNPLACED;
    if (slot->written && slot->kind == BUFFER_STREAM)
        plan->output_bytes += matrix_bytes(view);
    return slot;
}

void draft_end_slots(struct plan *plan)
{
    plan->slots[plan_scratch_slot(plan)].kind = BUFFER_SCRATCH;
    plan->slots[plan_notes_slot(plan)].kind = BUFFER_NOTES;
}

void draft_set_rounds(struct plan *plan, int64_t total_rows, int64_t most_rows)
{
    plan->total_rows = total_rows;
    plan->round_rows = howmany(total_rows, howmany(total_rows, most_rows));
}

struct site draft_reserve(struct plan *plan, const struct matrix *layout)
{
    const struct site site = {.slot = plan_scratch_slot(plan), .offset_bytes = plan->scratch_bytes};
    plan->scratch_bytes += layout_bytes(layout);
    return site;
}

static const struct buffer_traits *traits_at(const struct plan *plan, struct site site)
{
    return &buffer_traits[plan->slots[site.slot].kind];
}

struct move draft_move(const struct plan *plan, const struct matrix *to, struct site to_site,
                       const struct matrix *from, struct site from_site)
{
    struct move move = {.copy = {*to, from ? *from : *to}, .to = to_site, .from = from_site};
    move.copy.to.data = UNPLACED;
    move.copy.from.data = from ? UNPLACED : NULL;
    const bool is_within =
        traits_at(plan, to_site)->on_device && traits_at(plan, from_site)->on_device;
    move.element_ns = pieces_element_ns(&move.copy, is_within ? plan->device->copy_bytes_per_ns
                                                              : plan->device->bus_bytes_per_ns);
    return move;
}

struct move *draft_add_move(struct plan *plan, struct move move, bool uploads)
{
    struct move *added = &plan->moves[plan->upload_count + plan->download_count];
    *added = move;
    plan->upload_count += uploads;
    plan->download_count += !uploads;
    plan->moved_bytes += pieces_weigh_bytes(&move.copy);
    plan->moves_tensors |= traits_at(plan, move.to)->ordered || traits_at(plan, move.from)->ordered;
    return added;
}

bool draft_try_in_place(struct plan *plan, uint32_t index, const struct form *form,
                        const struct layout_rule *rule, struct matrix *placed)
{
    struct slot *slot = &plan->slots[index];
    *placed = slot->view;
    if (!buffer_traits[slot->kind].on_device)
        return false;
    if (!rule || (1 << form->alignment_bits >= rule->align_bytes && layout_adopt(rule, placed)))
        return true;
    if (slot->kind != BUFFER_MEMBER || plan->outline->no_repacks)
        return false;
    slot->repacks = true;
    slot->layout = *placed = layout_repack(rule, &slot->view);
    slot->layout.data = UNPLACED;
    return layout_adopt(rule, placed);
}

struct move *draft_add_copy(struct plan *plan, uint32_t index, const struct matrix *copy,
                            struct site site)
{
    const struct slot *slot = &plan->slots[index];
    const struct site own = {.slot = index};
    struct matrix outside = slot->layout;
    outside.groups = copy->groups;
    outside.rows = copy->rows;
    outside.cols = copy->cols;
    return slot->written ? draft_add_move(plan, draft_move(plan, &outside, own, copy, site), false)
                         : draft_add_move(plan, draft_move(plan, copy, site, &outside, own), true);
}

struct operation *draft_add_operation(struct plan *plan, enum operation_kind kind)
{
    struct operation *operation = &plan->operations[plan->operation_count++];
    plan->whole &= plan->operation_count == 1 && kind == OPERATION_PRODUCT;
    operation->kind = kind;
    return operation;
}
