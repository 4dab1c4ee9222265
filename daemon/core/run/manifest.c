#include "daemon/core/run/manifest.h"

#include <sys/param.h>

#include "daemon/core/run/convoy.h"
#include "daemon/core/run/stack.h"

enum {
    STAGE_DIVISOR = 40 /* A further stage costs this part of the device's quantum. */
};

void manifest_begin(struct manifest *manifest, uint64_t first_stage)
{
    manifest->first_stage = first_stage;
    manifest->arena_bytes = manifest->cost_ns = manifest->needs = 0;
    manifest->entry_count = manifest->stage_count = 0;
    manifest->stack_count = manifest->stacked_count = 0;
}

/* Whether it will be stacked is not known until the launch is sealed. */
static uint64_t arena_bytes_for(const struct manifest *manifest, const struct run *run)
{
    if (manifest->lane != LANE_COMPUTE)
        return 0;
    return MAX(run->progress.light ? run->plan->scratch_bytes : 0,
               plan_may_stack(run->plan) ? run->plan->stack_bytes : 0);
}

static bool may_stack(const struct entry *entry)
{
    return entry->step.kind == STEP_WHOLE && plan_may_stack(entry->run->plan);
}

static int64_t rows_of(const struct entry *entry)
{
    return plan_product(entry->run->plan)->problem.d.rows;
}

static struct stack *find_stack(struct manifest *manifest, const struct entry *entry)
{
    const void *weight = stack_weight(entry->run);
    for (size_t i = manifest->stack_count; i-- > 0;) {
        struct stack *stack = &manifest->stacks[i];
        if (stack->weight == weight && stack->rows + rows_of(entry) <= STACK_MAX_ROWS &&
            stack->first->stage >= entry->stage && stack_matches(stack->first->run, entry->run))
            return stack;
    }
    return NULL;
}

/* In a stack, a run costs only what it adds. */
static void offer_stacking(struct manifest *manifest, struct entry *entry)
{
    const struct plan *plan = entry->run->plan;
    const struct stack *stack = entry->stack = find_stack(manifest, entry);
    entry->stack_ns = plan->cost_ns;
    if (!stack)
        return;
    const uint64_t before_ns = stack->last->stack_ns;
    const uint64_t after_ns = stack_cost_ns(plan, stack->rows + rows_of(entry));
    entry->stage = stack->first->stage;
    entry->stack_ns = MAX(before_ns, after_ns);
    entry->step.cost_ns += entry->stack_ns - before_ns - plan->cost_ns;
}

static size_t first_stage_for(const struct manifest *manifest, const struct entry *entry)
{
    const uint64_t number = turn_first_stage(&entry->run->turn, entry->step.follows);
    return manifest->lane == LANE_COMPUTE && number > manifest->first_stage
               ? number - manifest->first_stage
               : 0;
}

struct entry *manifest_offer(struct manifest *manifest, struct run *run)
{
    if (manifest->entry_count == MANIFEST_STEPS ||
        manifest->arena_bytes + arena_bytes_for(manifest, run) > ARENA_BYTES)
        return NULL;
    struct entry *entry = &manifest->entries[manifest->entry_count];
    entry->run = run;
    entry->next_in_stage = entry->next_in_stack = NULL;
    entry->stack = NULL;
    if (manifest->lane == LANE_COMPUTE && run->seat.convoy)
        convoy_peek(run, &entry->step);
    else
        progress_peek(&run->progress, manifest->lane, &entry->step);
    entry->stage = first_stage_for(manifest, entry);
    if (may_stack(entry))
        offer_stacking(manifest, entry);
    if (entry->stage > 0 && entry->stage == manifest->stage_count)
        entry->step.cost_ns += run->plan->device->quantum_ns / STAGE_DIVISOR;
    entry->step.cost_ns = MAX(entry->step.cost_ns, 1);
    return entry->stage < MANIFEST_STAGES ? entry : NULL;
}

static void join_stack(struct manifest *manifest, struct entry *entry)
{
    struct stack *stack = entry->stack;
    manifest->stacked_count += stack->first == stack->last ? 2 : 1;
    stack->last = stack->last->next_in_stack = entry;
    stack->rows += rows_of(entry);
}

static void join_stage(struct manifest *manifest, struct entry *entry)
{
    if (entry->stage == manifest->stage_count)
        manifest->lists[manifest->stage_count++].first = entry;
    else
        manifest->lists[entry->stage].last->next_in_stage = entry;
    manifest->lists[entry->stage].last = entry;
    if (!may_stack(entry))
        return;
    entry->stack = &manifest->stacks[manifest->stack_count++];
    *entry->stack = (struct stack){stack_weight(entry->run), entry, entry, rows_of(entry)};
}

void manifest_accept(struct manifest *manifest, struct entry *entry)
{
    manifest->entry_count++;
    manifest->needs =
        MAX(manifest->needs, turn_first_stage(&entry->run->turn, entry->step.follows));
    manifest->cost_ns += entry->step.cost_ns;
    manifest->arena_bytes += arena_bytes_for(manifest, entry->run);
    if (entry->stack)
        join_stack(manifest, entry);
    else
        join_stage(manifest, entry);
}
