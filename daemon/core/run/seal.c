#include "daemon/core/run/seal.h"

#include "daemon/core/run/convoy.h"
#include "daemon/core/run/stack.h"

static void add_moves(struct stage *stage, const struct placement *placement)
{
    const struct plan *plan = placement->plan;
    const struct move *move = plan->moves;
    for (uint32_t i = 0; i < plan->upload_count; i++)
        stage->copies_in[stage->copy_in_count++] = placement_copy(placement, move++);
    for (uint32_t i = 0; i < plan->download_count; i++)
        stage->copies_out[stage->copy_out_count++] = placement_copy(placement, move++);
}

static void add_whole(struct stage *stage, const struct run *run, char **arena)
{
    const struct placement *placement = &run->progress.placement;
    if (run->progress.light) {
        placement->addresses[plan_scratch_slot(run->plan)] = *arena;
        *arena += run->plan->scratch_bytes;
        add_moves(stage, placement);
    }
    if (run->plan->operation_count)
        placement_problem(placement, plan_product(run->plan),
                          &stage->problems[stage->problem_count++]);
}

static void add_stack(struct stage *stage, const struct stack *stack, char **arena)
{
    struct problem *problem = &stage->problems[stage->problem_count++];
    stack_lay_out(stack->first->run, stack->rows, arena, problem);
    int64_t row = 0;
    for (const struct entry *entry = stack->first; entry; entry = entry->next_in_stack)
        row += stack_add_copies(entry->run, problem, row, stage);
}

static void add_entry(struct stage *stage, const struct entry *entry, char **arena)
{
    if (entry->next_in_stack)
        add_stack(stage, entry->stack, arena);
    else if (entry->step.kind == STEP_WHOLE)
        add_whole(stage, entry->run, arena);
    else if (entry->step.kind == STEP_SLICE)
        stage->problems[stage->problem_count++] = entry->step.slice;
    else if (entry->step.kind == STEP_PASS)
        stage->passes[stage->pass_count++] = entry->step.pass;
    else if (entry->step.kind == STEP_JOIN || entry->step.kind == STEP_LEAVE)
        convoy_add_to_stage(entry->run, &entry->step, stage);
    else
        stage->copies_in[stage->copy_in_count++] = entry->step.copy;
}

const struct launch *seal_manifest(struct manifest *manifest, enum launch_order order)
{
    struct stage last = {.copies_in = manifest->copies_in,
                         .copies_out = manifest->copies_out,
                         .problems = manifest->problems,
                         .passes = manifest->passes};
    char *arena = manifest->arena;
    for (size_t i = 0; i < manifest->stage_count; i++) {
        struct stage *stage = &manifest->stages[i];
        *stage = (struct stage){.copies_in = last.copies_in + last.copy_in_count,
                                .copies_out = last.copies_out + last.copy_out_count,
                                .problems = last.problems + last.problem_count,
                                .passes = last.passes + last.pass_count};
        for (const struct entry *entry = manifest->lists[i].first; entry;
             entry = entry->next_in_stage)
            add_entry(stage, entry, &arena);
        last = *stage;
    }
    manifest->launch = (struct launch){manifest->stages, manifest->stage_count, order};
    return &manifest->launch;
}
