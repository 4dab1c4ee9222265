#include "daemon/core/run/prepare.h"

#include "daemon/core/memory/repack.h"
#include "daemon/core/run/board.h"
#include "proto/problem/overlap.h"

static struct run *lack_memory(struct error *error)
{
    error_format(error, STATUS_NO_MEMORY, "the daemon has no memory for another request");
    return NULL;
}

static struct form *add_form(struct outline *outline, const struct session *session,
                             enum operand operand, const struct view *view)
{
    struct form *form = &outline->forms[outline->form_count++];
    *form = form_of(&view->matrix, operand, binding_kind_of(session, &view->place),
                    view->place.offset_bytes);
    return form;
}

static inline void add_forms(struct outline *outline, const struct session *session,
                             enum operand operand, const struct view *view)
{
    if (view->given)
        add_form(outline, session, operand, view);
    for (uint32_t i = 0; i < view->listed_count; i++)
        add_form(outline, session, operand, &view->list[i])->listed = true;
}

static void add_quantized(struct outline *outline, const struct session *session,
                          enum operand operand, const struct quantized *quantized)
{
    outline->forms[outline->form_count++] =
        (struct form){.terms = quantized->terms, .operand = (uint8_t)operand, .role = FORM_TERMS};
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++) {
        uint32_t i = outline->form_count;
        add_forms(outline, session, operand, &quantized->planes[plane]);
        for (; i < outline->form_count; i++)
            outline->forms[i].role = FORM_FIRST_PLANE + plane;
    }
}

static struct outline *outline_views(struct flow *flow, const struct compute_request *views)
{
    struct outline *outline =
        plan_cache_outline(&flow->board->plans, views->listed_count + MOST_OPERANDS);
    if (!outline)
        return NULL;
    *outline = (struct outline){.terms = views->terms};
    for (enum operand operand = views->first; operand < views->first + MOST_OPERANDS; operand++) {
        const struct view *view = compute_view(views, operand);
        add_forms(outline, flow->session, operand, view);
        if (view->quantized)
            add_quantized(outline, flow->session, operand, view->quantized);
    }
    return outline;
}

static struct run *create(struct flow *flow, const struct outline *outline, struct error *error)
{
    struct plan *plan;
    if (plan_cache_get(&flow->board->plans, outline, &plan, error))
        return NULL;
    struct run *run = run_create(flow, plan);
    return run ? run : lack_memory(error);
}

static enum status bind_slots(struct run *run, const struct compute_request *views,
                              uint64_t input_bytes, struct error *error)
{
    for (uint32_t i = 0; i < run->plan->bound_count; i++) {
        const struct slot *slot = &run->plan->slots[i];
        const struct view *whole = compute_view(views, slot->operand);
        if (slot->plane >= 0)
            whole = &whole->quantized->planes[slot->plane];
        const struct view *view = slot->listed < 0 ? whole : &whole->list[slot->listed];
        /* An output is just its own size. A gap in it would send out bytes that no one wrote. */
        const struct claim claim = {slot->name, &slot->view, slot->written,
                                    slot->written ? matrix_bytes(&slot->view) : input_bytes};
        if (!binding_init_measured(&run->holds[i].binding, run->flow->session, &view->place, &claim,
                                   slot->extent, error))
            continue;
        if (slot->listed >= 0)
            error_format(error, error->status, "%s[%d]: %s", operand_list_name(slot->operand),
                         slot->listed, error->message);
        return error->status;
    }
    return STATUS_OK;
}

static struct matrix view_at(const struct run *run, uint32_t slot)
{
    struct matrix view = run->plan->slots[slot].view;
    view.data = binding_data(&run->holds[slot].binding);
    return view;
}

/* For two slots in one buffer, whose bounds have been checked. */
static bool spans_meet(const struct run *run, uint32_t a, uint32_t b)
{
    const struct extent first = run->plan->slots[a].extent, second = run->plan->slots[b].extent;
    const int64_t distance =
        (int64_t)(run->holds[b].binding.offset_bytes - run->holds[a].binding.offset_bytes);
    return distance + second.first < first.end && first.first < distance + second.end;
}

static enum status check_output(const struct run *run, uint32_t written,
                                struct overlap_search *search, struct error *error)
{
    const struct slot *slots = run->plan->slots;
    const struct buffer *buffer = run->holds[written].binding.buffer;
    for (uint32_t i = 0; i < written && buffer; i++) {
        if (run->holds[i].binding.buffer != buffer || !spans_meet(run, i, written))
            continue;
        const struct matrix output = view_at(run, written), other = view_at(run, i);
        if (!(slots[i].may_be_output && matrix_equals(&other, &output)) &&
            overlap_between(search, &other, &output))
            return failure(error, STATUS_INVALID, "%s overlaps %s%s", slots[written].name,
                           slots[i].name, overlap_doubt(search));
    }
    return STATUS_OK;
}

static enum status check_overlap(const struct run *run, struct error *error)
{
    struct overlap_search search = {0};
    if (run->plan->outline->terms.kind == PLAN_FILL) /* Zeros may be written twice. */
        return STATUS_OK;
    for (uint32_t slot = run->plan->bound_count; slot-- > 0 && run->plan->slots[slot].written;)
        if (check_output(run, slot, &search, error))
            return error->status;
    return STATUS_OK;
}

static bool use_replicas(struct run *run)
{
    struct vault *vault = &run->flow->board->vault;
    for (uint32_t i = 0; i < run->plan->bound_count; i++) {
        const struct slot *slot = &run->plan->slots[i];
        const struct binding *binding = &run->holds[i].binding;
        if (binding->kind != BUFFER_MEMBER)
            continue;
        struct members *members = members_of(binding->buffer);
        run->holds[i].replica = slot->repacks
                                    ? repack_use(vault, members, binding->member,
                                                 binding->offset_bytes, &slot->view, &slot->layout)
                                    : replica_use(vault, members, binding->member);
        if (!run->holds[i].replica)
            return false;
    }
    return true;
}

/* Where a set's tensor may have no more repacks, the request takes a plan that does without. */
struct run *prepare_run(struct flow *flow, const struct compute_request *views,
                        uint64_t input_bytes, struct error *error)
{
    struct outline *outline = outline_views(flow, views);
    for (; outline && outline->no_repacks <= 1; outline->no_repacks++) {
        struct run *run = create(flow, outline, error);
        if (!run)
            return NULL;
        const bool is_valid =
            !bind_slots(run, views, input_bytes, error) && !check_overlap(run, error);
        if (is_valid && use_replicas(run))
            return run;
        run_discard(run);
        if (!is_valid)
            return NULL;
    }
    return lack_memory(error);
}

struct run *prepare_fill(struct flow *flow, struct buffer *tensor, struct error *error)
{
    const struct matrix bytes = matrix_of_bytes(tensor->size_bytes);
    struct outline *outline = plan_cache_outline(&flow->board->plans, 1);
    if (!outline)
        return lack_memory(error);
    *outline = (struct outline){.terms.kind = PLAN_FILL, .form_count = 1};
    outline->forms[0] = form_of(&bytes, OPERAND_D, BUFFER_TENSOR, 0);
    struct run *run = create(flow, outline, error);
    if (run)
        run->holds[0].binding = (struct binding){BUFFER_TENSOR, 0, buffer_hold(tensor), 0};
    return run;
}
