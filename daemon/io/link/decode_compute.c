#include "daemon/io/link/decode_compute.h"

#include "daemon/io/link/fields.h"

_Static_assert((int)GEMMD__WIRE__ACTIVATION__ACTIVATION_QUICK_GELU == ACTIVATION_COUNT - 1,
               "the core's numbers are the wire's");
_Static_assert((int)GEMMD__WIRE__RAGGED__RAGGED_K == RAGGED_COUNT - 1, "likewise");
_Static_assert((int)GEMMD__WIRE__FORMAT__FORMAT_AWQ == FORMAT_COUNT - 1, "likewise");

struct decoder {
    struct arena *arena;
    struct compute_request *compute;
    struct error *refusal;
};

static void decode_view(const Gemmd__Wire__View *message, struct view *view, struct error *refusal)
{
    decode_check_known(&message->base, refusal);
    *view = (struct view){.given = true,
                          .matrix = {.type = (enum element)message->type,
                                     .groups = message->groups ? message->groups : 1,
                                     .rows = message->rows,
                                     .cols = message->cols,
                                     .group_stride = message->group_stride,
                                     .row_stride = message->row_stride,
                                     .col_stride = message->col_stride},
                          .place = decode_place(message->place, refusal)};
}

static void take_view(const struct decoder *decoder, enum operand operand,
                      const Gemmd__Wire__View *message)
{
    if (message)
        decode_view(message, compute_view(decoder->compute, operand), decoder->refusal);
}

static void take_list(const struct decoder *decoder, enum operand operand, struct view *view,
                      Gemmd__Wire__View *const *messages, size_t count)
{
    if (count == 0)
        return;
    struct view *list =
        count <= LIMIT_GROUPS ? arena_take(decoder->arena, count * sizeof *list) : NULL;
    if (!list) {
        error_format(decoder->refusal, STATUS_INVALID,
                     "%s has %zu weights, but the limit is %d groups", operand_list_name(operand),
                     count, LIMIT_GROUPS);
        return;
    }
    for (size_t i = 0; i < count; i++)
        decode_view(messages[i], &list[i], decoder->refusal);
    view->list = list;
    view->listed_count = (uint32_t)count;
    decoder->compute->listed_count += view->listed_count;
}

static void take_plane(const struct decoder *decoder, enum operand operand, struct view *view,
                       Gemmd__Wire__View *const *messages, size_t count)
{
    if (count != 1) {
        take_list(decoder, operand, view, messages, count);
        return;
    }
    decode_view(*messages, view, decoder->refusal);
    decoder->compute->listed_count++;
}

static void take_quantized(const struct decoder *decoder, enum operand operand,
                           const Gemmd__Wire__Quantized *message)
{
    struct view *view = compute_view(decoder->compute, operand);
    const Gemmd__Wire__View *values = message->view;
    struct quantized *quantized = arena_take(decoder->arena, sizeof *quantized);
    decode_check_known(&message->base, decoder->refusal);
    if (!quantized || !operand_traits[operand].is_factor || view->given || view->listed_count ||
        !values || values->type || values->place) {
        error_format(decoder->refusal, STATUS_INVALID,
                     "%s cannot be quantised unless it is a weight, is given once, and has a view "
                     "with no type or place",
                     operand_name(operand));
        return;
    }
    *quantized =
        (struct quantized){.terms = {message->format, message->rows, message->cols,
                                     message->block_rows, message->block_cols, message->start}};
#define X(NAME, field)                                                                             \
    take_plane(decoder, operand, &quantized->planes[PLANE_##NAME], message->field,                 \
               message->n_##field);
    PLANES(X)
#undef X
    decode_view(values, view, decoder->refusal);
    view->matrix.type = ELEMENT_BF16; /* Until it is known what they multiply. */
    view->quantized = quantized;
    decoder->compute->listed_count++;
}

static void take_weight(const struct decoder *decoder, enum operand operand,
                        const Gemmd__Wire__Weight *message)
{
    if (!message)
        return;
    decode_check_known(&message->base, decoder->refusal);
    take_view(decoder, operand, message->view);
    take_list(decoder, operand, compute_view(decoder->compute, operand), message->list,
              message->n_list);
    if (message->quantized)
        take_quantized(decoder, operand, message->quantized);
    if (!message->kept)
        return;
    if (message->view || message->n_list || message->quantized)
        error_format(decoder->refusal, STATUS_INVALID, "%s is both kept and described",
                     operand_name(operand));
    *compute_view(decoder->compute, operand) =
        (struct view){.is_kept = true, .place.handle = message->kept};
    decoder->compute->has_kept = true;
}

static void take_activation(const struct decoder *decoder, int activation)
{
    decoder->compute->terms.activation =
        (uint8_t)decode_enum("activation", activation, ACTIVATION_COUNT, decoder->refusal);
}

#define TAKE_VIEW(NAME, field, ...) take_view(decoder, OPERAND_##NAME, message->field);
#define TAKE_WEIGHT(NAME, field, ...) take_weight(decoder, OPERAND_##NAME, message->field);

static void decode_problem(const struct decoder *decoder, const Gemmd__Wire__Problem *message)
{
    struct terms *terms = &decoder->compute->terms;
    OPERANDS(TAKE_VIEW)
    take_list(decoder, OPERAND_B, &decoder->compute->views[OPERAND_B], message->b_list,
              message->n_b_list);
    if (message->b_quantized)
        take_quantized(decoder, OPERAND_B, message->b_quantized);
    take_activation(decoder, message->activation);
    terms->alpha = message->optional_alpha_case ? message->alpha : 1;
    terms->beta = message->beta;
    terms->ragged =
        (uint8_t)decode_enum("ragged kind", message->ragged, RAGGED_COUNT, decoder->refusal);
    terms->tf32 = message->tf32;
    terms->row_invariant = message->row_invariant;
    terms->has_block_scales = message->scale_block != 0;
    if (message->scale_block && message->scale_block != SCALE_BLOCK)
        error_format(decoder->refusal, STATUS_UNSUPPORTED,
                     "scale_block is %" PRId64 ", but must be %d", message->scale_block,
                     SCALE_BLOCK);
    if (message->withdrawn)
        error_format(decoder->refusal, STATUS_INVALID, "the client withdrew the problem");
}

static void decode_layer(const struct decoder *decoder, enum plan_kind kind,
                         const Gemmd__Wire__Layer *message)
{
    decoder->compute->terms =
        (struct terms){.kind = kind, .limit = message->limit, .up_offset = message->up_offset};
    decoder->compute->first = OPERAND_UP;
    LAYER_WEIGHTS(TAKE_WEIGHT)
    LAYER_OPERANDS(TAKE_VIEW)
    take_activation(decoder, message->activation);
}

static void decode_take(const struct decoder *decoder, const Gemmd__Wire__Take *message)
{
    decoder->compute->terms.kind = PLAN_TAKE;
    decoder->compute->first = OPERAND_TABLE;
    TAKE_OPERANDS(TAKE_VIEW)
}

static void decode_topk(const struct decoder *decoder, const Gemmd__Wire__Topk *message)
{
    decoder->compute->terms =
        (struct terms){.kind = PLAN_TOPK, .smallest_first = message->smallest_first};
    TOPK_OPERANDS(TAKE_VIEW)
    if (!message->problem)
        return;
    decode_check_known(&message->problem->base, decoder->refusal);
    decode_problem(decoder, message->problem);
}

bool decode_compute(const Gemmd__Wire__Request *message, struct arena *arena,
                    struct compute_request *compute, struct error *refusal)
{
    const struct decoder decoder = {arena, compute, refusal};
    switch (message->body_case) {
    case GEMMD__WIRE__REQUEST__BODY_PROBLEM:
        decode_problem(&decoder, message->problem);
        return true;
    case GEMMD__WIRE__REQUEST__BODY_MLP:
        decode_layer(&decoder, PLAN_MLP, message->mlp);
        return true;
    case GEMMD__WIRE__REQUEST__BODY_MOE:
        decode_layer(&decoder, PLAN_MOE, message->moe);
        return true;
    case GEMMD__WIRE__REQUEST__BODY_TAKE:
        decode_take(&decoder, message->take);
        return true;
    case GEMMD__WIRE__REQUEST__BODY_TOPK:
        decode_topk(&decoder, message->topk);
        return true;
    case GEMMD__WIRE__REQUEST__BODY_KEEP:
        compute->first = OPERAND_UP;
        take_weight(&decoder, OPERAND_UP, message->keep);
        return true;
    default:
        return false;
    }
}
