#include "kernels/common/dispatch/offsets.h"

static bool is_listed(const struct problem *problem, const struct coding *coding, enum plane plane)
{
    return coding && coding->offsets[plane] && problem_expert_step(problem) != 0;
}

size_t offsets_count(const struct problem *problem)
{
    if (problem->ragged != RAGGED_M || !problem->b.data)
        return 0;
    size_t lists = (problem->b_offsets != NULL) + (problem->gate.b_offsets != NULL);
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        lists += is_listed(problem, problem->b_coding, plane) +
                 is_listed(problem, problem->gate.b_coding, plane);
    return lists * (size_t)problem->sizes.cols;
}

/* Takes every `step`-th, and writes it times `unit`. Gives the lowest. */
static int64_t write_list(struct offsets_room *room, const int64_t *offsets, int64_t count,
                          int64_t step, int64_t unit)
{
    int64_t lowest = offsets[0];
    for (int64_t i = 1; i < count; i++)
        lowest = offsets[i * step] < lowest ? offsets[i * step] : lowest;
    for (int64_t i = 0; i < count; i++)
        room->host[i] = (offsets[i * step] - lowest) * unit;
    room->host += count;
    room->device += count;
    return lowest;
}

static void write_planes(struct offsets_room *room, const struct problem *problem,
                         struct annex_coding *annex)
{
    const struct coding *coding = problem->b_coding;
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++) {
        if (!is_listed(problem, coding, plane))
            continue;
        struct annex_plane *own = &annex->planes[plane];
        const int64_t *offsets = coding->offsets[plane] + coding_window(coding, &problem->b).expert;
        const int64_t size_bytes = (int64_t)element_size(own->type);
        own->offsets = room->device;
        own->data += size_bytes * (write_list(room, offsets, problem->sizes.cols,
                                              problem_expert_step(problem), size_bytes) -
                                   *offsets);
    }
}

static void write_weights(struct offsets_room *room, const struct problem *problem,
                          struct task_view *b, const int64_t **b_offsets)
{
    if (!problem->b_offsets)
        return;
    *b_offsets = room->device;
    b->data = (char *)b->data + write_list(room, problem->b_offsets, problem->sizes.cols, 1, 1) *
                                    (int64_t)element_size(problem->b.type);
}

void offsets_write(struct offsets_room *room, const struct problem *problem, struct task *task,
                   struct annex *annex)
{
    if (offsets_count(problem) == 0)
        return;
    write_weights(room, problem, &task->b, &task->b_offsets);
    write_planes(room, problem, &annex->coding);
    if (!problem->gate.is_there)
        return;
    const struct problem other = problem_of_gate(problem);
    write_weights(room, &other, &annex->gate.b, &annex->gate.b_offsets);
    write_planes(room, &other, &annex->gate.coding);
}
