#include "kernels/common/annex.h"

static struct annex_plane plane_of(const struct matrix *matrix, int64_t group_stride)
{
    const int64_t size = (int64_t)element_size(matrix->type);
    return (struct annex_plane){.data = matrix->data,
                                .group_stride = group_stride * size,
                                .row_stride = matrix->row_stride * size,
                                .col_stride = matrix->col_stride * size,
                                .type = matrix->type};
}

static void init_coding(struct annex_coding *annex, const struct problem *problem)
{
    const struct coding *coding = problem->b_coding;
    const struct format_traits *format = format_traits(coding->terms.format);
    const struct coding_window window = coding_window(coding, &problem->b);
    *annex = (struct annex_coding){
        .fault = coding->fault,
        .row = (int32_t)window.row,
        .row_step = window.rows > 1 ? (int32_t)window.row_step : 1,
        .col = (int32_t)window.col,
        .block_rows = (int32_t)coding->terms.block_rows,
        .block_cols = (int32_t)coding->terms.block_cols,
        .group_count = (int32_t)coding_plane(coding, PLANE_SCALES, 0).cols,
        .codes = (uint8_t)format->codes,
        .zero_offset = (uint8_t)format->zero_offset,
        .packs_rows = format->packed_rows > 1,
        .is_shuffled = format->is_shuffled,
        .has_k_first = format->is_transposed,
        .is_transposed = coding->is_transposed,
    };
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++) {
        const struct matrix first = coding_plane(coding, plane, window.expert);
        if (first.type)
            annex->planes[plane] =
                plane_of(&first, coding->planes[plane].group_stride * problem_expert_step(problem));
    }
}

static void init_gate(struct annex_gate *annex, const struct problem *problem)
{
    const struct problem other = problem_of_gate(problem);
    struct task task;
    task_init(&task, &other);
    *annex = (struct annex_gate){task.b, task.bias, .a_rows = problem->gate.a_rows,
                                 .limit = problem->gate.limit, .offset = problem->gate.offset};
    if (other.b_coding)
        init_coding(&annex->coding, &other);
}

void annex_init(struct annex *annex, const struct problem *problem)
{
    const struct matrix *scale_b = &problem->scale_b;
    if (problem->b_coding)
        init_coding(&annex->coding, problem);
    if (problem->has_block_scales)
        annex->scales = (struct annex_scales){
            plane_of(&problem->scale_a, 0),
            plane_of(scale_b, problem->ragged == RAGGED_M ? scale_b->group_stride : 0)};
    if (problem->gate.is_there)
        init_gate(&annex->gate, problem);
}
