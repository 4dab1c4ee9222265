/* The plans that write, read and clear a tensor. Each has one move for what it writes. */
#include "daemon/core/plan/builtin.h"

static void add_slots(struct plan *plan)
{
    for (uint32_t i = 0; i < plan->outline->form_count; i++) {
        const struct matrix view = form_matrix(&plan->outline->forms[i]);
        draft_add_slot(plan, &plan->outline->forms[i], &view)->name = "the range";
    }
    draft_end_slots(plan);
}

enum status copy_draft(struct plan *plan, struct error *error)
{
    (void)error;
    add_slots(plan);
    const struct slot *from = &plan->slots[0], *to = &plan->slots[1];
    const struct move move = draft_move(plan, &to->view, (struct site){.slot = 1}, &from->view,
                                        (struct site){.slot = 0});
    if (!matrix_is_empty(&to->view))
        draft_add_move(plan, move, buffer_traits[to->kind].on_device);
    return STATUS_OK;
}

enum status fill_draft(struct plan *plan, struct error *error)
{
    (void)error;
    add_slots(plan);
    for (struct site site = {0}; site.slot < plan->bound_count; site.slot++) {
        const struct matrix *view = &plan->slots[site.slot].view;
        if (!matrix_is_empty(view))
            draft_add_move(plan, draft_move(plan, view, site, NULL, site), true);
    }
    return STATUS_OK;
}
