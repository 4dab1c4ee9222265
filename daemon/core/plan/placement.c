#include "daemon/core/plan/placement.h"

static size_t count_offsets(const struct plan *plan)
{
    return plan->has_lists ? plan->bound_count : 0;
}

size_t placement_bytes(const struct plan *plan)
{
    return plan_slot_count(plan) * sizeof(char *) + count_offsets(plan) * sizeof(int64_t) +
           plan->coded_count * sizeof(struct coding);
}

void placement_init(struct placement *placement, const struct plan *plan, void *room)
{
    *placement = (struct placement){.plan = plan, .addresses = room};
    placement->offsets = (int64_t *)&placement->addresses[plan_slot_count(plan)];
    placement->codings = (struct coding *)&placement->offsets[count_offsets(plan)];
}

static void measure_lists(const struct placement *placement)
{
    const struct plan *plan = placement->plan;
    for (uint32_t i = 0; i < plan->bound_count && plan->has_lists; i++) {
        const struct slot *slot = &plan->slots[i];
        char *const *address = &placement->addresses[i];
        if (slot->listed >= 0)
            placement->offsets[i] = ((intptr_t)*address - (intptr_t)address[-slot->listed]) /
                                    (int64_t)element_size(slot->view.type);
    }
}

static void place_codings(const struct placement *placement)
{
    for (uint32_t i = 0; i < placement->plan->coded_count; i++) {
        const struct coded *coded = &placement->plan->coded[i];
        struct coding *coding = &placement->codings[i];
        *coding = coded->coding;
        for (enum plane plane = 0; plane < PLANE_COUNT; plane++) {
            const struct site site = coded->sites[plane];
            coding->planes[plane] = placement_matrix(placement, &coding->planes[plane], site);
            if (coding->offsets[plane])
                coding->offsets[plane] = &placement->offsets[site.slot];
        }
        if (coding->planes[PLANE_G_IDX].data)
            coding->fault = &placement_notes(placement)->coding_fault;
    }
}

void placement_complete(const struct placement *placement)
{
    measure_lists(placement);
    place_codings(placement);
}

const struct coding *placement_coding(const struct placement *placement,
                                      const struct coding *coding)
{
    return coding
               ? &placement
                      ->codings[container_of(coding, struct coded, coding) - placement->plan->coded]
               : NULL;
}

static void place_gate(const struct placement *placement, const struct product *product,
                       struct problem *problem)
{
    struct gate *gate = &problem->gate;
    gate->b_shift_bytes = (intptr_t)placement_address(placement, &problem->b, product->gate_site) -
                          (intptr_t)problem->b.data;
    if (problem->bias.data)
        gate->bias_shift_bytes =
            (intptr_t)placement_address(placement, &problem->bias, product->gate_bias_site) -
            (intptr_t)problem->bias.data;
    if (gate->b_offsets)
        gate->b_offsets = &placement->offsets[product->gate_site.slot];
    if (gate->a_rows)
        gate->a_rows = (int32_t *)placement_start(placement, product->a_rows_site);
    gate->b_coding = placement_coding(placement, gate->b_coding);
}

void placement_problem(const struct placement *placement, const struct product *product,
                       struct problem *problem)
{
    *problem = product->problem;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct matrix *matrix = &problem->operands[operand];
        if (matrix->data)
            matrix->data = placement_address(placement, matrix, product->sites[operand]);
    }
    if (problem->b_offsets)
        problem->b_offsets = &placement->offsets[product->sites[OPERAND_B].slot];
    problem->b_coding = placement_coding(placement, problem->b_coding);
    if (problem->gate.is_there)
        place_gate(placement, product, problem);
    if (problem->ragged)
        problem->fault = &placement_notes(placement)->fault;
}

void placement_pass(const struct placement *placement, const struct passage *passage,
                    struct pass *pass)
{
    *pass = passage->pass;
    for (enum pass_operand operand = 0; operand < PASS_OPERAND_COUNT; operand++)
        pass->operands[operand] =
            placement_matrix(placement, &pass->operands[operand], passage->sites[operand]);
    pass->first_row = placement->first_row;
    if (pass->kind == PASS_ROUTE)
        pass->fault = &placement_notes(placement)->index_fault;
}
