#include "client/lib/session/signature.h"

#include "proto/problem/format.h"

/* Neither has padding. */
struct head {
    int64_t start, format, rows, cols, block_rows, block_cols;
    uint64_t view_count, listed_count, plane_counts[PLANE_COUNT];
};

struct line {
    int64_t groups, rows, cols, group_stride, row_stride, col_stride;
    uint32_t type, member;
    uint64_t handle, offset_bytes;
};

static struct head head_of(const Gemmd__Wire__Weight *weight)
{
    const Gemmd__Wire__Quantized *coded = weight->quantized;
    if (!coded)
        return (struct head){.view_count = weight->view != NULL, .listed_count = weight->n_list};
#define X(NAME, field) [PLANE_##NAME] = coded->n_##field,
    return (struct head){.start = coded->start,
                         .format = coded->format,
                         .rows = coded->rows,
                         .cols = coded->cols,
                         .block_rows = coded->block_rows,
                         .block_cols = coded->block_cols,
                         .view_count = 1,
                         .plane_counts = {PLANES(X)}};
#undef X
}

static size_t count_lines(const struct head *head)
{
    size_t count = head->view_count + head->listed_count;
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        count += head->plane_counts[plane];
    return count;
}

/* Gives the place for the next. */
static struct line *write_lines(struct line *line, Gemmd__Wire__View *const *views, size_t count)
{
    static const Gemmd__Wire__Place nowhere = GEMMD__WIRE__PLACE__INIT;
    for (size_t i = 0; i < count; i++) {
        const Gemmd__Wire__View *view = views[i];
        const Gemmd__Wire__Place *place = view->place ? view->place : &nowhere;
        *line++ = (struct line){
            view->groups,     view->rows, view->cols,    view->group_stride, view->row_stride,
            view->col_stride, view->type, place->member, place->handle,      place->offset_bytes};
    }
    return line;
}

size_t signature_write(const Gemmd__Wire__Weight *weight, struct scratchpad *pad)
{
    const Gemmd__Wire__Quantized *coded = weight->quantized;
    const struct head head = head_of(weight);
    const size_t size_bytes = sizeof head + count_lines(&head) * sizeof(struct line);
    if (!scratchpad_reserve(pad, size_bytes))
        return 0;
    *(struct head *)pad->data = head;
    struct line *line = (struct line *)(pad->data + sizeof head);
    line = write_lines(line, coded ? &coded->view : &weight->view, head.view_count);
    line = write_lines(line, weight->list, head.listed_count);
    if (coded) {
#define X(NAME, field) line = write_lines(line, coded->field, coded->n_##field);
        PLANES(X)
#undef X
    }
    return (size_t)((uint8_t *)line - pad->data);
}
