#include "daemon/core/run/convoy.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/core/plan/kin.h"

enum {
    CARGO_START_NS = 200 /* Those of all members go in one grid. */
};

/* ---- Forming */

static void destroy(struct convoy *convoy)
{
    allotment_release(&convoy->memory);
    allotment_release(&convoy->notes);
    plan_drop(convoy->plan);
    free(convoy);
}

static struct convoy *create(struct plan_cache *plans, const struct plan *like, int64_t rows)
{
    struct outline *outline = plan_cache_outline(plans, like->outline->form_count);
    struct plan *plan;
    if (!outline)
        return NULL;
    kin_outline(like, rows, outline);
    if (plan_cache_get(plans, outline, &plan, &(struct error){0}))
        return NULL;
    struct convoy *convoy = calloc(1, sizeof *convoy + placement_bytes(plan));
    if (!convoy) {
        plan_drop(plan);
        return NULL;
    }
    list_init(&convoy->members);
    convoy->plan = plan;
    placement_init(&convoy->progress.placement, plan, convoy->addresses);
    return convoy;
}

static uint64_t cargo_bytes(const struct convoy *convoy, const struct cargo *cargo)
{
    return layout_bytes(&convoy->plan->slots[cargo->slot].layout);
}

static bool allot(struct convoy *convoy, const struct run *first)
{
    const struct session *session = first->job.session;
    struct heap *heaps = session->vault->heaps;
    struct charge memory = {session->tenant, RESOURCE_DEVICE, true, convoy->plan->scratch_bytes};
    const struct charge notes = {session->tenant, RESOURCE_FLIGHT, true, convoy->plan->notes_bytes};
    struct error ignored;
    for (uint32_t i = 0; i < first->plan->cargo_count; i++)
        memory.size_bytes += cargo_bytes(convoy, &first->plan->cargo[i]);
    return heap_allot(&heaps[MEMORY_DEVICE], &memory, &convoy->memory, &ignored) ==
               VERDICT_GRANTED &&
           (notes.size_bytes == 0 ||
            heap_allot(&heaps[MEMORY_PINNED], &notes, &convoy->notes, &ignored) == VERDICT_GRANTED);
}

static void place(struct convoy *convoy, const struct run *first)
{
    const struct plan *plan = convoy->plan;
    char *next = convoy->memory.data;
    memcpy(convoy->addresses, first->progress.placement.addresses, plan->bound_count * sizeof next);
    for (const struct cargo *cargo = first->plan->cargo;
         cargo < first->plan->cargo + first->plan->cargo_count; cargo++) {
        convoy->addresses[cargo->slot] = next;
        next += cargo_bytes(convoy, cargo);
    }
    convoy->addresses[plan_scratch_slot(plan)] = next;
    convoy->addresses[plan_notes_slot(plan)] = convoy->notes.data;
    if (convoy->notes.data)
        *placement_notes(&convoy->progress.placement) = (struct notes){0};
    placement_complete(&convoy->progress.placement);
    progress_begin(&convoy->progress);
}

bool convoy_form(struct plan_cache *plans, struct run *const *runs, size_t count)
{
    int64_t rows = 0;
    for (size_t i = 0; i < count; i++) {
        runs[i]->seat.row = rows;
        rows += runs[i]->plan->kin_rows;
    }
    struct convoy *convoy = create(plans, runs[0]->plan, rows);
    if (!convoy)
        return false;
    if (!allot(convoy, runs[0])) {
        destroy(convoy);
        return false;
    }
    place(convoy, runs[0]);
    for (size_t i = 0; i < count; i++) {
        runs[i]->seat.convoy = convoy;
        list_append(&convoy->members, &runs[i]->seat.in_convoy);
    }
    return true;
}

void convoy_quit(struct run *run)
{
    struct convoy *convoy = run->seat.convoy;
    if (!convoy)
        return;
    run->seat.convoy = NULL;
    list_remove(&run->seat.in_convoy);
    if (list_is_empty(&convoy->members))
        destroy(convoy);
}

/* ---- Steps */

struct run *convoy_find_absent(const struct convoy *convoy)
{
    list_for_each(struct run, member, &convoy->members, seat.in_convoy)
        if (!member->seat.joined && !member->job.error.status)
            return member;
    return NULL;
}

static bool shares_next_step(const struct run *run)
{
    return run->seat.joined && progress_has_steps(&run->seat.convoy->progress, LANE_COMPUTE);
}

bool convoy_is_ready(const struct run *run)
{
    return !shares_next_step(run) || progress_is_ready(&run->seat.convoy->progress, LANE_COMPUTE);
}

static uint64_t copying_ns(const struct plan *plan, bool leaves)
{
    uint64_t size_bytes = 0;
    for (const struct cargo *cargo = plan->cargo; cargo < plan->cargo + plan->cargo_count; cargo++)
        size_bytes += plan->slots[cargo->slot].written == leaves ? matrix_bytes(&cargo->matrix) : 0;
    return CARGO_START_NS + size_bytes / plan->device->copy_bytes_per_ns;
}

void convoy_peek(const struct run *run, struct step *step)
{
    const struct convoy *convoy = run->seat.convoy;
    if (shares_next_step(run)) {
        progress_peek(&convoy->progress, LANE_COMPUTE, step);
        step->follows |= !convoy->has_started;
        step->is_shared = true;
        return;
    }
    step->kind = run->seat.joined ? STEP_LEAVE : STEP_JOIN;
    step->follows = step->is_last = run->seat.joined;
    step->is_shared = false;
    step->rows_done = run->seat.joined ? INT64_MAX : 0;
    step->cost_ns = copying_ns(run->plan, run->seat.joined);
}

void convoy_take(struct run *run, struct step *step)
{
    struct convoy *convoy = run->seat.convoy;
    if (step->is_shared)
        progress_take(&convoy->progress, LANE_COMPUTE, step);
    if (step->kind == STEP_LEAVE)
        run->progress.next[LANE_COMPUTE].index = run->progress.counts[LANE_COMPUTE];
    convoy->has_started |= step->is_shared;
    run->seat.joined = true;
}

void convoy_share_turn(const struct run *run)
{
    list_for_each(struct run, member, &run->seat.convoy->members, seat.in_convoy) {
        member->turn.stage = MAX(member->turn.stage, run->turn.stage);
        member->turn.next_stage = MAX(member->turn.next_stage, run->turn.next_stage);
    }
}

/* The convoy's own route would report only the first fault of all its members. */
static void add_check(const struct placement *placement, struct stage *stage)
{
    const struct operation *first = placement->plan->operations;
    if (first->kind != OPERATION_PASS || first->passage.pass.kind != PASS_ROUTE)
        return;
    struct pass *check = &stage->passes[stage->pass_count++];
    placement_pass(placement, &first->passage, check);
    check->to.data = NULL;
}

void convoy_add_to_stage(const struct run *run, const struct step *step, struct stage *stage)
{
    const struct plan *plan = run->plan;
    const struct convoy *convoy = run->seat.convoy;
    for (const struct cargo *cargo = plan->cargo; cargo < plan->cargo + plan->cargo_count;
         cargo++) {
        if (plan->slots[cargo->slot].written != (step->kind == STEP_LEAVE))
            continue;
        const struct matrix own =
            placement_matrix(&run->progress.placement, &cargo->matrix, cargo->site);
        const struct matrix all =
            placement_matrix(&convoy->progress.placement, &convoy->plan->slots[cargo->slot].layout,
                             (struct site){.slot = cargo->slot});
        const struct matrix rows = matrix_window(&all, run->seat.row, 0, own.rows, own.cols);
        stage->copies_in[stage->copy_in_count++] =
            step->kind == STEP_LEAVE ? (struct copy){own, rows} : (struct copy){rows, own};
    }
    if (step->kind == STEP_JOIN)
        add_check(&run->progress.placement, stage);
}
