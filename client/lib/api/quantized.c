#include "client/lib/api/quantized.h"

#include "client/lib/api/report.h"
#include "client/lib/api/sized.h"
#include "proto/problem/coding_check.h"

static const gemmd_view *plane_of(const gemmd_quantized *weight, enum plane plane)
{
    const gemmd_view *const planes[PLANE_COUNT] = {
#define X(NAME, field) &weight->field,
        PLANES(X)
#undef X
    };
    return planes[plane];
}

static enum status read_planes(const gemmd_quantized *weight, enum operand operand, bool is_used,
                               struct given planes[PLANE_COUNT], struct error *error)
{
    enum status status = sized_check(&sized_quantized, weight, error);
    for (enum plane plane = 0; !status && plane < PLANE_COUNT; plane++) {
        const gemmd_view *view = plane_of(weight, plane);
        planes[plane] = (struct given){
            .view = view, .operand = operand, .name = plane_name(plane), .is_used = is_used};
        if (!view_is_absent(view))
            status = given_read(&planes[plane], error);
    }
    return status;
}

enum status quantized_read(const gemmd_view *view, enum operand operand, bool is_used,
                           struct given planes[PLANE_COUNT], struct error *error)
{
    if (!view->data || view->tensor || view->reserved)
        return failure(error, STATUS_INVALID,
                       "a quantised view has its gemmd_quantized as `data`, and no tensor");
    return read_planes(view->data, operand, is_used, planes, error);
}

static enum status complete(const gemmd_quantized *weight, const struct given planes[PLANE_COUNT],
                            struct coding *coding, struct error *error)
{
    *coding = (struct coding){.terms = {weight->format, weight->rows, weight->cols,
                                        weight->block_rows, weight->block_cols, 0}};
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        coding->planes[plane] = planes[plane].matrix;
    return coding_check(coding, error);
}

gemmd_status gemmd_quantized_view(const gemmd_quantized *weight, gemmd_view *view)
{
    API_REQUIRE(weight);
    API_REQUIRE(view);
    struct given planes[PLANE_COUNT];
    struct coding coding;
    struct error error;
    if (read_planes(weight, OPERAND_B, false, planes, &error) ||
        complete(weight, planes, &coding, &error))
        return report(error.status, &error);
    *view = gemmd_matrix(GEMMD_QUANTIZED, coding.terms.rows, coding.terms.cols, weight);
    view->groups = weight->data.groups;
    view->group_stride = view->groups ? view->rows * view->cols : 0;
    return GEMMD_OK;
}

/* ---- Encoding. A list goes as one stack, whose planes are lists. */

struct encoding {
    Gemmd__Wire__Quantized message;
    Gemmd__Wire__View *views[]; /* For each plane in turn, one for each weight. */
};

static const gemmd_view *first_of(const gemmd_weight *weight)
{
    return weight->count ? weight->list : &weight->view;
}

size_t quantized_count_views(const gemmd_weight *weight)
{
    struct given planes[PLANE_COUNT];
    struct error ignored;
    if (!weight_is_quantized(weight))
        return 0;
    size_t each = 0;
    if (!quantized_read(first_of(weight), OPERAND_B, false, planes, &ignored))
        for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
            each += planes[plane].matrix.type != ELEMENT_NONE;
    return 1 + each * (weight->count ? weight->count : 1);
}

static bool views_agree(const gemmd_view *a, const gemmd_view *b)
{
    return a->rows == b->rows && a->cols == b->cols && a->row_stride == b->row_stride &&
           a->col_stride == b->col_stride && a->offset == b->offset;
}

static bool weights_agree(const gemmd_quantized *a, const gemmd_quantized *b)
{
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        if (plane_of(a, plane)->type != plane_of(b, plane)->type)
            return false;
    return a->format == b->format && a->rows == b->rows && a->cols == b->cols &&
           a->block_rows == b->block_rows && a->block_cols == b->block_cols;
}

static enum status read_listed(const gemmd_view *view, const gemmd_view *first,
                               enum operand operand, bool is_used, struct given planes[PLANE_COUNT],
                               struct error *error)
{
    if (!view_is_quantized(view))
        return failure(error, STATUS_INVALID, "it is not quantised, but the first weight is");
    const enum status status = quantized_read(view, operand, is_used, planes, error);
    if (status)
        return status;
    if (view->groups > 1 || planes[PLANE_DATA].matrix.groups != 1)
        return failure(error, STATUS_INVALID, "it is, or lies in, a stack, and not one matrix");
    if (!views_agree(view, first) || !weights_agree(view->data, first->data))
        return failure(error, STATUS_INVALID,
                       "a list's weights must be the same slice of the same format, shape and "
                       "types, but this differs from the first");
    return STATUS_OK;
}

static enum status add_planes(struct encoder *encoder, const struct given planes[PLANE_COUNT],
                              Gemmd__Wire__Quantized *message, struct error *error)
{
#define X(NAME, field)                                                                             \
    if (planes[PLANE_##NAME].matrix.type &&                                                        \
        encoder_add(encoder, &planes[PLANE_##NAME], &message->field[message->n_##field++], error)) \
        return error->status;
    PLANES(X)
#undef X
    return STATUS_OK;
}

static void begin(struct encoder *encoder, struct encoding *encoding, const gemmd_view *view,
                  const struct coding_terms *terms, size_t count)
{
    Gemmd__Wire__Quantized *message = &encoding->message;
    struct binding *binding = request_add_binding(encoder->request);
    binding_describe(binding, view);
    binding->view.type = GEMMD__WIRE__TYPE__TYPE_NONE;
    gemmd__wire__quantized__init(message);
    message->view = &binding->view;
    message->start = view->offset;
    message->format = (Gemmd__Wire__Format)terms->format;
    message->rows = terms->rows;
    message->cols = terms->cols;
    message->block_rows = terms->block_rows;
    message->block_cols = terms->block_cols;
#define X(NAME, field) message->field = &encoding->views[PLANE_##NAME * count];
    PLANES(X)
#undef X
}

static enum status add_list(struct encoder *encoder, enum operand operand,
                            const gemmd_weight *weight, bool is_used,
                            Gemmd__Wire__Quantized *message, struct error *error)
{
    struct given planes[PLANE_COUNT];
    message->view->groups = (int64_t)weight->count;
    message->view->group_stride = message->rows * message->cols;
    for (size_t i = 0; i < weight->count; i++)
        if (read_listed(&weight->list[i], weight->list, operand, is_used, planes, error) ||
            add_planes(encoder, planes, message, error))
            return encoder_blame_listed(operand, i, error);
    return STATUS_OK;
}

enum status quantized_encode(struct encoder *encoder, enum operand operand,
                             const gemmd_weight *weight, bool is_used,
                             Gemmd__Wire__Quantized **field, struct error *error)
{
    const char *name = operand_name(operand);
    const gemmd_view *first = first_of(weight);
    const size_t count = weight->count ? weight->count : 1;
    struct given planes[PLANE_COUNT];
    struct coding coding;
    if (weight->count && !view_is_absent(&weight->view))
        return failure(error, STATUS_INVALID, "%s is given both as one view and as a list", name);
    if (quantized_read(first, operand, is_used, planes, error) ||
        complete(first->data, planes, &coding, error))
        return failure(error, error->status, "%s: %s", name, error->message);
    struct encoding *encoding = request_allocate(
        encoder->request, sizeof *encoding + PLANE_COUNT * count * sizeof(Gemmd__Wire__View *));
    if (!encoding)
        return out_of_memory(error);
    begin(encoder, encoding, first, &coding.terms, count);
    *field = &encoding->message;
    encoder->request->needs = NEEDS_QUANTIZED;
    return weight->count ? add_list(encoder, operand, weight, is_used, *field, error)
                         : add_planes(encoder, planes, *field, error);
}
