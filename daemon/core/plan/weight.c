#include "daemon/core/plan/weight.h"

#include "proto/problem/coding_check.h"

/* A list's matrices are used where they lie if they agree in their strides. */
static const struct layout_rule any_order = {true, true, 1};
static const struct layout_rule gpu_codes = {.row_major = true, .align_bytes = CODES_ALIGN_BYTES};

/* Its planes' forms follow the form of its terms, which follows its own. */
static enum status read_planes(const struct plan *plan, const struct source *weight,
                               struct source planes[PLANE_COUNT], struct error *error)
{
    const struct form *end = plan->outline->forms + plan->outline->form_count;
    for (const struct form *form = weight->forms + 2; form < end && form_is_plane(form); form++)
        if (source_read_form(&planes[form_plane(form)], form, error))
            return error->status;
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        if (planes[plane].forms && matrix_check(&planes[plane].matrix, plane_name(plane), error))
            return error->status;
    return STATUS_OK;
}

static enum status read_coding(struct plan *plan, struct source *weight, struct error *error)
{
    struct source planes[PLANE_COUNT] = {0};
    struct coding *coding = &(weight->coded = &plan->coded[plan->coded_count++])->coding;
    if (read_planes(plan, weight, planes, error))
        return error->status;
    coding->terms = weight->forms[1].terms;
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        coding->planes[plane] = planes[plane].matrix;
    return coding_check(coding, error) ? error->status
                                       : coding_check_view(coding, &weight->matrix, error);
}

static bool is_quantized(const struct plan *plan, const struct source *source)
{
    const struct form *end = plan->outline->forms + plan->outline->form_count;
    return source->forms && source->forms + 1 < end && source->forms[1].role == FORM_TERMS;
}

enum status weights_read(struct plan *plan, struct source sources[OPERAND_TOTAL],
                         enum operand input, struct error *error)
{
    const enum element type = sources[input].matrix.type;
    for (enum operand operand = 0; operand < OPERAND_TOTAL; operand++) {
        const char *name = operand_name(operand);
        if (!is_quantized(plan, &sources[operand]))
            continue;
        if (read_coding(plan, &sources[operand], error))
            return failure(error, error->status, "%s: %s", name, error->message);
        if (type && type != ELEMENT_BF16 && type != ELEMENT_F16)
            return failure(error, STATUS_INVALID,
                           "%s is quantised, so %s must be bf16 or f16, not %s", name,
                           operand_name(input), element_name(type));
        if (type)
            sources[operand].matrix.type = type;
    }
    return STATUS_OK;
}

/* For a weight that has been read, so nothing fails. */
static void find_planes(const struct plan *plan, const struct source *weight,
                        struct source planes[PLANE_COUNT])
{
    struct error none;
    read_planes(plan, weight, planes, &none);
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        planes[plane].slot = weight->coded->sites[plane].slot;
}

void weight_add_slots(struct plan *plan, struct source *source)
{
    struct source planes[PLANE_COUNT] = {0};
    if (!source->coded) {
        source_add_slots(plan, source);
        return;
    }
    find_planes(plan, source, planes);
    source->slot = plan->bound_count;
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++) {
        source->coded->sites[plane].slot = plan->bound_count;
        if (planes[plane].forms)
            source_add_slots(plan, &planes[plane]);
    }
}

static void place_plane(struct plan *plan, struct coded *coded, enum plane plane,
                        const struct source *source)
{
    const struct layout_rule *rule = plane == PLANE_DATA && !plan->device->is_host ? &gpu_codes
                                     : source->listed_count > 1                    ? &any_order
                                                                                   : NULL;
    const struct placed placed = source_place(plan, source, rule);
    struct matrix *matrix = &coded->coding.planes[plane];
    const int64_t experts = matrix->groups;
    *matrix = placed.matrix;
    if (matrix->groups != experts) {
        matrix->groups = experts;
        matrix->group_stride = 0;
    }
    coded->coding.offsets[plane] = placed.is_list ? UNPLACED : NULL;
    coded->sites[plane] = placed.site;
    plan->copies_planes |= placed.site.slot == plan_scratch_slot(plan);
}

struct placed weight_place(struct plan *plan, const struct source *source,
                           const struct layout_rule *rule)
{
    struct coded *coded = source->coded;
    struct source planes[PLANE_COUNT] = {0};
    if (!coded)
        return source_place(plan, source, rule);
    find_planes(plan, source, planes);
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        if (planes[plane].forms)
            place_plane(plan, coded, plane, &planes[plane]);
    if (planes[PLANE_G_IDX].forms)
        plan->notes_bytes = sizeof(struct notes);
    struct placed placed = {
        .matrix = source->matrix, .site = coded->sites[PLANE_DATA], .coding = &coded->coding};
    placed.matrix.data = UNPLACED;
    placed.site.offset_bytes +=
        (uint64_t)coded->coding.terms.start * element_size(placed.matrix.type);
    return placed;
}
