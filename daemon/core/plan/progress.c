#include "daemon/core/plan/progress.h"

#include <sys/param.h>

#include "daemon/core/plan/notes.h"
#include "daemon/core/plan/pieces.h"
#include "daemon/core/plan/scan.h"
#include "daemon/core/plan/slices.h"
#include "daemon/core/plan/strips.h"

void progress_begin(struct progress *progress)
{
    const struct plan *plan = progress->placement.plan;
    progress->awaits_sizes = plan->host_sizes.data != NULL;
    if (progress->light) {
        progress->counts[LANE_COMPUTE] = plan->operation_count || plan->moved_bytes;
    } else {
        progress->counts[LANE_UPLOAD] = plan->upload_count;
        progress->counts[LANE_COMPUTE] = plan->operation_count;
        progress->counts[LANE_DOWNLOAD] = plan->download_count;
    }
    for (int lane = 0; lane < LANE_COUNT; lane++)
        progress->rows_done[lane] = progress->counts[lane] ? 0 : INT64_MAX;
}

static const struct operation *next_operation(const struct progress *progress)
{
    return &progress->placement.plan->operations[progress->next[LANE_COMPUTE].index];
}

static void peek_operation(const struct progress *progress, struct step *step)
{
    const struct operation *operation = next_operation(progress);
    const struct cursor *at = &progress->next[LANE_COMPUTE];
    switch (operation->kind) {
    case OPERATION_PRODUCT:
        slices_peek(&progress->placement, &operation->product, &progress->part, at, step);
        break;
    case OPERATION_COPY:
        pieces_peek(&progress->placement, &operation->move, at, step);
        break;
    case OPERATION_PASS:
        strips_peek(&progress->placement, &operation->passage, at, step);
        break;
    case OPERATION_SCAN:
        scan_peek(&progress->placement, &operation->scan, at, step);
        break;
    }
    const bool has_earlier = at->index > 0 || progress->placement.first_row > 0;
    step->follows |= has_earlier && !at->group && !at->row && !at->col;
}

void progress_peek(const struct progress *progress, enum lane lane, struct step *step)
{
    const struct plan *plan = progress->placement.plan;
    const struct cursor *at = &progress->next[lane];
    step->follows = step->is_shared = false;
    if (lane != LANE_COMPUTE) {
        const uint32_t index = at->index + (lane == LANE_DOWNLOAD ? plan->upload_count : 0);
        pieces_peek(&progress->placement, &plan->moves[index], at, step);
    } else if (!plan->whole) {
        peek_operation(progress, step);
    } else {
        step->kind = STEP_WHOLE;
        step->is_last = true;
        step->cost_ns = plan->cost_ns +
                        (progress->light ? plan->moved_bytes / plan->device->bus_bytes_per_ns : 0);
    }
}

static struct matrix host_sizes(const struct progress *progress)
{
    struct matrix sizes = progress->placement.plan->host_sizes;
    sizes.data = placement_notes(&progress->placement)->sizes;
    return sizes;
}

/* False unless the next operation is a product that is cut by groups, and has another part. */
static bool advance_part(struct progress *progress)
{
    const struct operation *operation = next_operation(progress);
    if (operation->kind != OPERATION_PRODUCT || !operation->product.slice.by_groups)
        return false;
    const struct matrix sizes = host_sizes(progress);
    return parts_advance(&operation->product, progress->placement.plan->device, &sizes,
                         &progress->part);
}

/* False after the last. */
static bool start_next_round(struct progress *progress)
{
    const struct plan *plan = progress->placement.plan;
    int64_t *first_row = &progress->placement.first_row;
    if (*first_row + plan->round_rows == plan->total_rows)
        return false;
    *first_row = MIN(*first_row + plan->round_rows, plan->total_rows - plan->round_rows);
    progress->awaits_sizes = plan->host_sizes.data != NULL;
    return true;
}

/* Puts the lane's cursor at the start of its next move or operation. */
static void move_on(struct progress *progress, enum lane lane)
{
    struct cursor *next = &progress->next[lane];
    *next = (struct cursor){.index = next->index + 1};
    if (lane != LANE_COMPUTE || progress->placement.plan->whole)
        return;
    if (!progress_has_steps(progress, lane) && start_next_round(progress))
        next->index = 0;
    progress->part = (struct part){0};
    if (progress_has_steps(progress, lane) && !progress->awaits_sizes)
        advance_part(progress);
}

void progress_take(struct progress *progress, enum lane lane, struct step *step)
{
    struct cursor *next = &progress->next[lane];
    if (!step->is_last)
        *next = step->next;
    else if (step->kind == STEP_SLICE && advance_part(progress))
        *next = (struct cursor){.index = next->index};
    else
        move_on(progress, lane);

    if (!progress_has_steps(progress, lane))
        step->rows_done = INT64_MAX;
    else if (lane == LANE_COMPUTE && progress->placement.plan->round_rows)
        step->rows_done = progress->placement.first_row;
    else if (step->is_last)
        step->rows_done = 0;
}

bool progress_is_ready(const struct progress *progress, enum lane lane)
{
    const struct cursor *at = &progress->next[lane];
    if (!progress_has_steps(progress, lane) || lane == LANE_UPLOAD)
        return progress_has_steps(progress, lane);
    if (lane == LANE_COMPUTE && progress->awaits_sizes &&
        at->index > progress->placement.plan->sizes_operation)
        return false;
    const int64_t rows_there = progress->rows_done[lane - 1];
    if (rows_there == INT64_MAX || rows_there == 0)
        return rows_there > 0;
    /* A band is a round, or else a slice of a plan's one product. */
    const struct plan *plan = progress->placement.plan;
    if (lane == LANE_COMPUTE)
        return rows_there >= (plan->round_rows ? progress->placement.first_row + plan->round_rows
                                               : at->row + plan_product(plan)->slice.rows);
    struct step step;
    progress_peek(progress, lane, &step);
    return rows_there >= step.rows_needed;
}

static enum status take_sizes(struct progress *progress, struct error *error)
{
    const struct plan *plan = progress->placement.plan;
    const struct matrix sizes = host_sizes(progress);
    struct ragged_fault fault = {0};
    parts_check_sizes(&sizes, plan->size_limit, &fault);
    if (notes_report_size(plan, &fault, error))
        return error->status;
    progress->awaits_sizes = false;
    if (progress_has_steps(progress, LANE_COMPUTE))
        advance_part(progress);
    return STATUS_OK;
}

/* Bad sizes leave D unwritten, with what others left in its scratch. So they are looked for before
 * any rows are handed to the download lane. */
enum status progress_end(struct progress *progress, enum lane lane, const struct step *step,
                         struct error *error)
{
    const struct plan *plan = progress->placement.plan;
    progress->rows_done[lane] = step->rows_done;
    if (lane != LANE_COMPUTE || plan->notes_bytes == 0)
        return STATUS_OK;
    if (step->kind == STEP_COPY && step->is_last)
        return take_sizes(progress, error);
    const struct notes *notes = placement_notes(&progress->placement);
    if (step->rows_done && (notes_report_index(plan, &notes->index_fault, error) ||
                            notes_report_group(&notes->coding_fault, error) ||
                            notes_report_size(plan, &notes->fault, error)))
        return error->status;
    return STATUS_OK;
}
