#include "daemon/core/launch.h"

#include "daemon/core/stack.h"
#include "daemon/core/staging.h"
#include "daemon/core/unit.h"

void launch_begin(struct launch *launch)
{
    launch->batch = (struct batch){.copies_in = launch->copies_in,
                                   .copies_out = launch->copies_out,
                                   .problems = launch->problems};
    launch->arena_bytes = launch->cost_ns = 0;
    launch->entry_count = launch->stack_count = launch->stacked_count = 0;
}

/* Whether it will be stacked is not known until the launch is sealed. */
static uint64_t arena_bytes_for(const struct task *task)
{
    const uint64_t alone = task->light ? task->scratch_bytes : 0;
    return alone > task->stack_bytes ? alone : task->stack_bytes;
}

static struct launch_stack *find_stack(struct launch *launch, const struct task *task)
{
    for (size_t i = launch->stack_count; i-- > 0;) {
        struct launch_stack *stack = &launch->stacks[i];
        if (stack->weight == task->problem.b.data &&
            stack->rows + task->problem.d.rows <= STACK_MAX_ROWS &&
            stack_matches(stack->first->task, task))
            return stack;
    }
    return NULL;
}

/* In a stack, a task costs only what it adds. */
static void offer_stacking(struct launch *launch, struct task *task, struct offer *offer)
{
    const struct device *device = task->job.session->unit->device;
    struct problem *problem = &task->problem;
    if (!(offer->stack = find_stack(launch, task)))
        return;
    const int64_t rows = problem->d.rows;
    problem->a.rows = problem->d.rows = rows + offer->stack->rows;
    offer->product_ns = device->ops->cost_ns(device, problem);
    problem->a.rows = problem->d.rows = rows;
    if (offer->product_ns < offer->stack->cost_ns)
        offer->product_ns = offer->stack->cost_ns;
    offer->step.cost_ns += offer->product_ns - offer->stack->cost_ns - task->cost_ns;
}

static bool holds(const struct launch *launch, const struct task *task)
{
    for (size_t i = 0; i < launch->entry_count; i++)
        if (launch->entries[i].task == task)
            return true;
    return false;
}

bool launch_offer(struct launch *launch, struct task *task, enum lane lane, struct offer *offer)
{
    if (launch->entry_count == LAUNCH_MAX_STEPS)
        return false;
    if (lane == LANE_COMPUTE && (launch->arena_bytes + arena_bytes_for(task) > ARENA_BYTES ||
                                 (steps_are_chained(task) && holds(launch, task))))
        return false;
    offer->task = task;
    offer->lane = lane;
    offer->stack = NULL;
    steps_peek(task, lane, &offer->step, &launch->problems[launch->batch.problem_count]);
    if (lane == LANE_COMPUTE && task->stack_bytes)
        offer_stacking(launch, task, offer);
    return true;
}

static void join_stack(struct launch *launch, const struct offer *offer, struct launch_entry *entry)
{
    const struct task *task = offer->task;
    struct launch_stack *stack = offer->stack;
    if (!stack) {
        launch->stacks[launch->stack_count++] = (struct launch_stack){
            task->problem.b.data, entry, entry, task->problem.d.rows, task->cost_ns};
        return;
    }
    entry->is_follower = true;
    stack->last = stack->last->next_in_stack = entry;
    stack->rows += task->problem.d.rows;
    stack->cost_ns = offer->product_ns;
}

void launch_accept(struct launch *launch, const struct offer *offer)
{
    struct task *task = offer->task;
    struct launch_entry *entry = &launch->entries[launch->entry_count++];
    *entry = (struct launch_entry){
        .task = task, .rows_done = offer->step.rows_done, .cost_ns = offer->step.cost_ns};
    launch->cost_ns += entry->cost_ns;
    task->progress.next[offer->lane] = offer->step.next;
    task->steps_in_flight++;
    if (offer->lane != LANE_COMPUTE) {
        launch->copies_in[launch->batch.copy_in_count++] = offer->step.copy;
        return;
    }
    launch->arena_bytes += arena_bytes_for(task);
    launch->batch.problem_count += !task->whole;
    if (task->stack_bytes)
        join_stack(launch, offer, entry);
}

static void add_alone(struct batch *batch, struct task *task, char **arena)
{
    if (task->light && task->has_problem) {
        staging_place_copies(task, *arena);
        *arena += task->scratch_bytes;
    }
    for (size_t i = 0; i < task->binding_count && task->light; i++) {
        const struct binding *binding = &task->bindings[i];
        if (binding->staged && binding->operand != OPERAND_D)
            batch->copies_in[batch->copy_in_count++] = binding_copy(binding);
        else if (binding->staged && binding->home)
            batch->copies_out[batch->copy_out_count++] = binding_copy(binding);
    }
    if (task->has_problem)
        batch->problems[batch->problem_count++] = task->problem;
}

static void add_stack(struct launch *launch, const struct launch_stack *stack, char **arena)
{
    struct problem *problem = &launch->problems[launch->batch.problem_count++];
    stack_lay_out(stack->first->task, stack->rows, arena, problem);
    int64_t row = 0;
    for (const struct launch_entry *entry = stack->first; entry; entry = entry->next_in_stack) {
        stack_add_copies(entry->task, problem, row, &launch->batch);
        row += entry->task->problem.d.rows;
        launch->stacked_count++;
    }
}

void launch_seal(struct launch *launch, enum lane lane)
{
    char *arena = launch->arena;
    if (lane != LANE_COMPUTE)
        return;
    for (size_t i = 0; i < launch->stack_count; i++)
        if (launch->stacks[i].first->next_in_stack)
            add_stack(launch, &launch->stacks[i], &arena);
    for (size_t i = 0; i < launch->entry_count; i++) {
        const struct launch_entry *entry = &launch->entries[i];
        if (entry->task->whole && !entry->is_follower && !entry->next_in_stack)
            add_alone(&launch->batch, entry->task, &arena);
    }
}
