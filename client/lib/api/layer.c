/* The calls that are one request of several operations: an MLP, an expert layer and a take. */
#include <stdlib.h>

#include "client/lib/api/encoder.h"
#include "client/lib/api/quantized.h"
#include "client/lib/api/sized.h"
#include "client/lib/api/submit.h"
#include "client/lib/session/memo.h"

enum {
    WEIGHT_COUNT = OPERAND_DOWN_BIAS - OPERAND_UP + 1
};

/* What a layer's request points to. */
struct wire_weights {
    Gemmd__Wire__Weight weights[WEIGHT_COUNT];
    size_t listed_count;
    Gemmd__Wire__View *listed[];
};

/* ---- Layers */

static enum status count_listed(const gemmd_layer *layer, size_t *count, struct error *error)
{
#define COUNT(NAME, field, ...)                                                                    \
    if (given_check_list(layer->field.list, layer->field.count, OPERAND_##NAME, error))            \
        return error->status;                                                                      \
    *count += weight_is_quantized(&layer->field) ? quantized_count_views(&layer->field)            \
                                                 : layer->field.count;
    LAYER_WEIGHTS(COUNT)
#undef COUNT
    return STATUS_OK;
}

static enum status encode_weight(struct encoder *encoder, enum operand operand,
                                 const gemmd_weight *weight, Gemmd__Wire__Weight **field,
                                 struct error *error)
{
    struct wire_weights *wire = encoder->request->owned;
    Gemmd__Wire__Weight *message = &wire->weights[operand - OPERAND_UP];
    if (view_is_absent(&weight->view) && weight->count == 0)
        return STATUS_OK;
    gemmd__wire__weight__init(*field = message);
    if (weight_is_quantized(weight))
        return quantized_encode(encoder, operand, weight, true, &message->quantized, error);
    message->list = &wire->listed[wire->listed_count];
    message->n_list = weight->count;
    wire->listed_count += weight->count;
    for (size_t i = 0; i < weight->count; i++) {
        struct given given = {.view = &weight->list[i], .operand = operand, .is_used = true};
        if (given_read(&given, error) || encoder_add(encoder, &given, &message->list[i], error))
            return encoder_blame_listed(operand, i, error);
    }
    return encoder_add_view(encoder, operand, &weight->view, &message->view, error);
}

/* Only in tensors are its places the same from one call to the next. */
static bool is_worth_keeping(const struct binding *bindings, size_t count)
{
    for (const struct binding *binding = bindings; binding < bindings + count; binding++)
        if (binding->block || binding->copied.data)
            return false;
    return count >= MEMO_LEAST_VIEWS;
}

static enum status add_weight(struct encoder *encoder, enum operand operand,
                              const gemmd_weight *weight, Gemmd__Wire__Weight **field,
                              struct error *error)
{
    struct request *request = encoder->request;
    const size_t first = request->binding_count;
    if (encode_weight(encoder, operand, weight, field, error))
        return error->status;
    if (is_worth_keeping(&request->bindings[first], request->binding_count - first))
        request->long_weights |= 1U << (operand - OPERAND_UP);
    return STATUS_OK;
}

static enum status add_layer_views(struct encoder *encoder, const gemmd_layer *layer,
                                   struct error *error)
{
    Gemmd__Wire__Layer *body = &encoder->request->body.layer;
#define VIEW(NAME, field)                                                                          \
    encoder_add_view(encoder, OPERAND_##NAME, &layer->field, &body->field, error)
#define WEIGHT(NAME, field, ...)                                                                   \
    || add_weight(encoder, OPERAND_##NAME, &layer->field, &body->field, error)
    if (VIEW(Y, y) || VIEW(TOKENS, x) || VIEW(CHOICES, choices) ||
        VIEW(ROUTING, weights) LAYER_WEIGHTS(WEIGHT))
        return error->status;
#undef VIEW
#undef WEIGHT
    return STATUS_OK;
}

static enum status encode_layer(struct encoder *encoder, const gemmd_layer *layer,
                                Gemmd__Wire__Request__BodyCase kind, struct error *error)
{
    size_t listed = 0;
    if (sized_check_flags(layer->flags, 0, error) || count_listed(layer, &listed, error) ||
        encoder_begin(encoder, MOST_OPERANDS + listed, layer->priority, layer->deadline_ms, error))
        return error->status;
    struct request *request = encoder->request;
    request->needs = NEEDS_LAYERS;
    request->owned = calloc(1, sizeof(struct wire_weights) + listed * sizeof(Gemmd__Wire__View *));
    if (!request->owned)
        return out_of_memory(error);
    Gemmd__Wire__Layer *body = request->message.mlp = &request->body.layer;
    request->message.body_case = kind;
    gemmd__wire__layer__init(body);
    body->activation = (Gemmd__Wire__Activation)layer->activation;
    body->limit = layer->limit;
    body->up_offset = layer->up_offset;
    return add_layer_views(encoder, layer, error);
}

static gemmd_status run_layer(gemmd *connection, const gemmd_layer *layer,
                              Gemmd__Wire__Request__BodyCase kind, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    API_REQUIRE(layer);
    struct error error;
    if (sized_check(&sized_layer, layer, &error))
        return report(error.status, &error);
    struct encoder encoder = {.connection = connection};
    connection_enter(connection);
    return encoder_finish(&encoder, encode_layer(&encoder, layer, kind, &error), OUTPUTS(&layer->y),
                          call, &error);
}

gemmd_status gemmd_mlp(gemmd *connection, const gemmd_layer *layer, gemmd_call **call)
{
    return run_layer(connection, layer, GEMMD__WIRE__REQUEST__BODY_MLP, call);
}

gemmd_status gemmd_moe(gemmd *connection, const gemmd_layer *layer, gemmd_call **call)
{
    return run_layer(connection, layer, GEMMD__WIRE__REQUEST__BODY_MOE, call);
}

/* ---- Take */

static enum status encode_take(struct encoder *encoder, const gemmd_lookup *lookup,
                               struct error *error)
{
    if (sized_check_flags(lookup->flags, 0, error) ||
        encoder_begin(encoder, OPERAND_ROWS - OPERAND_TABLE + 1, lookup->priority,
                      lookup->deadline_ms, error))
        return error->status;
    encoder->request->needs = NEEDS_LAYERS;
    Gemmd__Wire__Take *body = request_set_body(encoder->request, take, TAKE);
    if (encoder_add_view(encoder, OPERAND_ROWS, &lookup->rows, &body->rows, error) ||
        encoder_add_view(encoder, OPERAND_TABLE, &lookup->table, &body->table, error))
        return error->status;
    return encoder_add_view(encoder, OPERAND_IDS, &lookup->ids, &body->ids, error);
}

gemmd_status gemmd_take(gemmd *connection, const gemmd_lookup *lookup, gemmd_call **call)
{
    if (call)
        *call = NULL;
    API_REQUIRE(connection);
    API_REQUIRE(lookup);
    struct error error;
    if (sized_check(&sized_lookup, lookup, &error))
        return report(error.status, &error);
    struct encoder encoder = {.connection = connection};
    connection_enter(connection);
    return encoder_finish(&encoder, encode_take(&encoder, lookup, &error), OUTPUTS(&lookup->rows),
                          call, &error);
}
