/* The plans of an MLP and of an expert layer.
 *
 *   x ─ gather ─┬─ ·gate ─┐
 *               └─ ·up ───┴─ gate ─ ·down ─ combine ─ y
 *
 * In an expert layer, a route first sorts the tokens' choices by expert, and the products are
 * ragged. An MLP has no route, gather or combine. Without a gate, the product with `up` applies the
 * activation itself. Where the device can, the gather, both products and the gate are one product,
 * with the same bits. Many tokens go in several rounds, so that what lies in between stays small,
 * and so that some can be copied while others are computed. */
#include <math.h>
#include <sys/param.h>

#include "daemon/core/plan/builtin.h"
#include "daemon/core/plan/kin.h"
#include "daemon/core/plan/layer_statement.h"
#include "daemon/core/plan/operations.h"
#include "daemon/core/plan/weight.h"

enum {
    ROUND_BYTES = 512 << 20,
    TALL_GROUP_ROWS = 64,

    /* Tokens that have to be copied go in bands. Each reads the weights again, so it needs enough
     * rows for that to be hidden. */
    MOST_BANDS = 4,
    BAND_ROWS = 1024,
    BAND_EXPERT_ROWS = 128
};

struct drafting {
    struct plan *plan;
    struct layer layer;
    enum element type;
    int64_t rows; /* Of a round's products. */
    struct layout_rule input_rule, weight_rule;
    struct placed given[OPERAND_TOTAL];
    struct placed sizes;
    struct placed tokens; /* Of an expert layer: each sorted row's. */
    bool fuses_gate, fuses_gather;
    struct product gated; /* If so. */
};

static bool is_used(struct drafting *drafting, enum operand operand)
{
    return layer_has(&drafting->layer, operand) &&
           !matrix_is_empty(layer_matrix(&drafting->layer, operand));
}

/* Of the scratch that one row of the products takes. */
static int64_t row_bytes(struct drafting *drafting)
{
    struct layer *layer = &drafting->layer;
    const int64_t size = (int64_t)element_size(drafting->type), sum_size = sizeof(float);
    const bool has_sums = layer_has(layer, OPERAND_GATE) && !drafting->fuses_gate;
    const int64_t hidden = layer->hidden_cols * (size + (has_sums ? 2 * sum_size : 0));
    return hidden + layer_matrix(layer, OPERAND_TOKENS)->cols * size +
           layer_matrix(layer, OPERAND_Y)->cols * sum_size;
}

static int64_t count_bands(struct drafting *drafting)
{
    struct layer *layer = &drafting->layer;
    const int64_t tokens = layer_matrix(layer, OPERAND_TOKENS)->rows;
    if (!drafting->given[OPERAND_TOKENS].move && !drafting->given[OPERAND_Y].move)
        return 1;
    const int64_t by_experts =
        layer->experts > 0 ? tokens * layer->slots / layer->experts / BAND_EXPERT_ROWS : MOST_BANDS;
    return MAX(MIN(MIN(tokens / BAND_ROWS, by_experts), MOST_BANDS), 1);
}

static void choose_rounds(struct drafting *drafting)
{
    struct layer *layer = &drafting->layer;
    const int64_t most_rows = MIN(ROUND_BYTES / row_bytes(drafting), ROUTE_MOST_INDICES);
    const int64_t tokens = layer_matrix(layer, OPERAND_TOKENS)->rows;
    draft_set_rounds(
        drafting->plan, tokens,
        MIN(MAX(most_rows / MAX(layer->slots, 1), 1), howmany(tokens, count_bands(drafting))));
    drafting->rows = drafting->plan->round_rows * layer->slots;
    for (enum operand operand = OPERAND_UP; operand <= OPERAND_Y; operand++)
        if (operand_traits[operand].rows == AXIS_M)
            drafting->given[operand] = placed_in_rounds(drafting->plan, drafting->given[operand]);
}

/* The tokens are the last to go up, so a round can start as soon as its own are there. A bad choice
 * must leave y as it was, so rounds leave early only if one pass can check all the choices first.
 */
static void band_moves(struct drafting *drafting)
{
    struct plan *plan = drafting->plan;
    const struct layer *layer = &drafting->layer;
    struct move *x = drafting->given[OPERAND_TOKENS].move, *y = drafting->given[OPERAND_Y].move;
    if (plan_round_count(plan) == 1)
        return;
    if (x)
        x->banded = true;
    if (!y || (layer->has_experts && plan->total_rows * layer->slots > ROUTE_MOST_INDICES))
        return;
    y->banded = true;
    if (!is_used(drafting, OPERAND_CHOICES))
        return;
    struct placed all = drafting->given[OPERAND_CHOICES];
    all.matrix.rows = plan->total_rows;
    all.site.in_rounds = false;
    operations_add_pass(plan,
                        &(struct pass){.kind = PASS_ROUTE, .least = -1, .most = layer->experts},
                        PASS_OPERANDS([PASS_INDICES] = &all));
}

static struct problem empty_problem(const struct drafting *drafting)
{
    return (struct problem){.a.type = drafting->type,
                            .b.type = drafting->type,
                            .alpha = 1,
                            .ragged = drafting->layer.has_experts ? RAGGED_M : RAGGED_NONE,
                            .row_invariant = true};
}

/* A round may start at any row, so the tokens must lie in rows. */
static void choose_layouts(struct drafting *drafting)
{
    const struct device *device = drafting->plan->device;
    const struct problem problem = empty_problem(drafting);
    drafting->weight_rule = device->ops->layout(device, &problem, OPERAND_B);
    drafting->input_rule = device->ops->layout(device, &problem, OPERAND_A);
    drafting->input_rule.column_major = false;
}

static const struct layout_rule *rule_for(const struct drafting *drafting, enum operand operand)
{
    if (operand == OPERAND_TOKENS)
        return drafting->layer.has_experts && !drafting->plan->device->ops->gates
                   ? NULL
                   : &drafting->input_rule;
    return operand_traits[operand].is_factor ? &drafting->weight_rule : NULL;
}

static void place_given(struct drafting *drafting)
{
    struct source *sources = drafting->layer.sources;
    for (enum operand operand = OPERAND_UP; operand <= OPERAND_Y; operand++)
        if (is_used(drafting, operand))
            weight_add_slots(drafting->plan, &sources[operand]);
    draft_end_slots(drafting->plan);
    for (enum operand operand = OPERAND_UP; operand <= OPERAND_Y; operand++) {
        struct placed *placed = &drafting->given[operand];
        placed->matrix = sources[operand].matrix;
        if (is_used(drafting, operand))
            *placed = weight_place(drafting->plan, &sources[operand], rule_for(drafting, operand));
    }
}

static struct placed reserve(struct drafting *drafting, enum element type, int64_t cols)
{
    return placed_in_scratch(drafting->plan, type, drafting->rows, cols,
                             drafting->input_rule.align_bytes);
}

static struct product product_of(const struct drafting *drafting, const struct placed *from,
                                 enum operand weight, enum operand bias, const struct placed *to)
{
    struct product product = {.problem = empty_problem(drafting)};
    product_set_operand(&product, OPERAND_A, from);
    product_set_operand(&product, OPERAND_B, &drafting->given[weight]);
    product_set_operand(&product, OPERAND_BIAS, &drafting->given[bias]);
    product_set_operand(&product, OPERAND_SIZES, &drafting->sizes);
    product_set_operand(&product, OPERAND_D, to);
    return product;
}

static void add_product(struct plan *plan, struct product product, enum activation activation)
{
    if (!product.problem.d.data)
        return;
    product.problem.activation = activation;
    product_choose_slice(&product, plan->device);
    if (product.slice.by_groups && !plan->host_sizes.data)
        operations_add_read_of_sizes(plan, &product);
    operations_add_product(plan, &product);
}

static void project(struct drafting *drafting, const struct placed *from, enum operand weight,
                    enum operand bias, enum activation activation, const struct placed *to)
{
    add_product(drafting->plan, product_of(drafting, from, weight, bias, to), activation);
}

/* Drafts the product with the gate. Whether the device takes it does not depend on the rows, so
 * that is asked for one, before the rounds are chosen. */
static bool try_fusing_gate(struct drafting *drafting)
{
    struct placed x = drafting->given[OPERAND_TOKENS], hidden = x;
    x.matrix.rows = hidden.matrix.rows = 1;
    hidden.matrix.cols = drafting->layer.hidden_cols;
    drafting->gated = product_of(drafting, &x, OPERAND_UP, OPERAND_UP_BIAS, &hidden);
    return drafting->given[OPERAND_GATE].matrix.data &&
           product_try_gate(&drafting->gated, drafting->plan->device,
                            &drafting->given[OPERAND_GATE], &drafting->given[OPERAND_GATE_BIAS]);
}

static float limit_of(const struct terms *terms)
{
    return terms->limit > 0 ? (float)terms->limit : INFINITY;
}

static void add_fused_gate(struct drafting *drafting, const struct placed *x,
                           const struct placed *hidden)
{
    const struct terms *terms = &drafting->plan->outline->terms;
    struct product *product = &drafting->gated;
    product_set_operand(product, OPERAND_A, x);
    product_set_operand(product, OPERAND_SIZES, &drafting->sizes);
    product_set_operand(product, OPERAND_D, hidden);
    product->problem.gate.limit = limit_of(terms);
    product->problem.gate.offset = (float)terms->up_offset;
    if (drafting->fuses_gather) {
        product->problem.gate.a_rows = drafting->tokens.matrix.data;
        product->a_rows_site = drafting->tokens.site;
    }
    add_product(drafting->plan, *product, terms->activation);
}

static void add_gate(struct drafting *drafting, const struct placed *x, const struct placed *hidden)
{
    const struct terms *terms = &drafting->plan->outline->terms;
    const struct placed gate = reserve(drafting, ELEMENT_F32, hidden->matrix.cols);
    const struct placed up = reserve(drafting, ELEMENT_F32, hidden->matrix.cols);
    const struct pass pass = {.kind = PASS_GATE,
                              .activation = terms->activation,
                              .limit = limit_of(terms),
                              .offset = (float)terms->up_offset};
    project(drafting, x, OPERAND_GATE, OPERAND_GATE_BIAS, ACTIVATION_NONE, &gate);
    project(drafting, x, OPERAND_UP, OPERAND_UP_BIAS, ACTIVATION_NONE, &up);
    operations_add_pass(
        drafting->plan, &pass,
        PASS_OPERANDS([PASS_TO] = hidden, [PASS_FROM] = &gate, [PASS_FACTORS] = &up));
}

static void add_mlp(struct drafting *drafting, const struct placed *x, const struct placed *y)
{
    const struct placed hidden = reserve(drafting, drafting->type, drafting->layer.hidden_cols);
    if (drafting->fuses_gate)
        add_fused_gate(drafting, x, &hidden);
    else if (hidden.matrix.data && layer_has(&drafting->layer, OPERAND_GATE))
        add_gate(drafting, x, &hidden);
    else
        project(drafting, x, OPERAND_UP, OPERAND_UP_BIAS, drafting->plan->outline->terms.activation,
                &hidden);
    project(drafting, &hidden, OPERAND_DOWN, OPERAND_DOWN_BIAS, ACTIVATION_NONE, y);
}

/* Gives each choice's row among the sorted ones, and sets `sizes` and `tokens`. */
static struct placed add_route(struct drafting *drafting)
{
    struct plan *plan = drafting->plan;
    const struct layer *layer = &drafting->layer;
    const struct placed places =
        placed_in_scratch(plan, ELEMENT_INT32, plan->round_rows, layer->slots, 1);
    const struct pass pass = {.kind = PASS_ROUTE, .least = -1, .most = layer->experts};
    drafting->tokens = placed_in_scratch(plan, ELEMENT_INT32, 1, drafting->rows, 1);
    drafting->tokens.matrix =
        matrix_transposed(&drafting->tokens.matrix); /* So that it has no gaps. */
    drafting->sizes = placed_in_scratch(plan, ELEMENT_INT32, 1, layer->experts, 1);
    plan->notes_bytes = sizeof(struct notes);
    plan->size_limit = drafting->rows;
    plan->index_limit = layer->experts;
    if (places.matrix.data)
        operations_add_pass(
            plan, &pass,
            PASS_OPERANDS([PASS_TO] = &places, [PASS_INDICES] = &drafting->given[OPERAND_CHOICES],
                          [PASS_SIZES] = &drafting->sizes, [PASS_TOKENS] = &drafting->tokens));
    return places;
}

/* A product with a gate can take the tokens from where they are, but loads tall groups faster once
 * they lie side by side. */
static struct placed sort_tokens(struct drafting *drafting)
{
    struct placed x = drafting->given[OPERAND_TOKENS];
    drafting->fuses_gather =
        drafting->fuses_gate && drafting->rows < TALL_GROUP_ROWS * drafting->layer.experts;
    if (drafting->fuses_gather) {
        x.matrix.rows = drafting->rows;
        return x;
    }
    const struct placed sorted = reserve(drafting, drafting->type, x.matrix.cols);
    if (sorted.matrix.data)
        operations_add_pass(drafting->plan, &(struct pass){.kind = PASS_GATHER},
                            PASS_OPERANDS([PASS_TO] = &sorted, [PASS_FROM] = &x,
                                          [PASS_INDICES] = &drafting->tokens));
    return sorted;
}

/* Gives each sorted row's result. */
static struct placed add_experts(struct drafting *drafting)
{
    const struct placed sorted = sort_tokens(drafting);
    const struct placed results =
        reserve(drafting, ELEMENT_F32, drafting->given[OPERAND_Y].matrix.cols);
    add_mlp(drafting, &sorted, &results);
    return results;
}

static void add_moe(struct drafting *drafting)
{
    struct placed results = {0};
    const struct placed places = add_route(drafting);
    if (drafting->rows > 0 && drafting->layer.experts > 0)
        results = add_experts(drafting);
    operations_add_pass(drafting->plan, &(struct pass){.kind = PASS_COMBINE},
                        PASS_OPERANDS([PASS_TO] = &drafting->given[OPERAND_Y],
                                      [PASS_FROM] = &results, [PASS_INDICES] = &places,
                                      [PASS_FACTORS] = &drafting->given[OPERAND_ROUTING]));
}

enum status layer_draft(struct plan *plan, struct error *error)
{
    struct drafting drafting = {.plan = plan};
    if (layer_read(&drafting.layer, plan, error))
        return error->status;
    plan->counts = true;
    if (!is_used(&drafting, OPERAND_Y)) {
        draft_end_slots(plan);
        return STATUS_OK;
    }
    plan->whole = false;
    drafting.type = layer_matrix(&drafting.layer, OPERAND_TOKENS)->type;
    choose_layouts(&drafting);
    place_given(&drafting);
    drafting.fuses_gate = try_fusing_gate(&drafting);
    choose_rounds(&drafting);
    band_moves(&drafting);
    if (drafting.layer.has_experts)
        add_moe(&drafting);
    else
        add_mlp(&drafting, &drafting.given[OPERAND_TOKENS], &drafting.given[OPERAND_Y]);
    kin_prepare(plan, plan->total_rows);
    return STATUS_OK;
}
