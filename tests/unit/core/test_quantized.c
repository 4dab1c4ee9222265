/* Quantised weights on the fake device: which runs share them, and a device that has no kernels. */
#include <stdlib.h>
#include <string.h>

#include "proto/problem/number.h"
#include "tests/unit/core/caller.h"

enum {
    SIDE = 32,
    TOKENS = 2,
    CLIENTS = 12,
    SCALES_BYTE = 2 * SIDE * SIDE, /* Where the set's scales start, after its codes. */
    SET_FLOATS = SCALES_BYTE / 4 + 2
};

static unsigned seed;

static struct view retyped(struct view view, enum element type, int64_t rows, int64_t cols,
                           uint64_t offset_bytes)
{
    view.matrix = (struct matrix){NULL, type, 1, rows, cols, 0, cols, 1};
    view.place.offset_bytes = offset_bytes;
    return view;
}

/* Codes that are small both as int8 and as e4m3, and then two scales. */
static struct view put_set(struct caller *caller)
{
    float content[SET_FLOATS] = {[SET_FLOATS - 2] = 0.5F, 0.25F};
    for (int i = 0; i < SCALES_BYTE; i++)
        ((uint8_t *)content)[i] = (uint8_t)(i * i / 7 % 64);
    return caller_put(caller, "model", 1, SET_FLOATS, content);
}

static struct view random_rows(struct caller *caller, enum element type, int64_t cols)
{
    float *data;
    const struct view region = caller_region(caller, TOKENS, cols, &data);
    for (int64_t i = 0; i < TOKENS * cols; i++)
        number_store(type, (char *)data + i * (int64_t)element_size(type), rand_r(&seed) % 5 + 1);
    return retyped(region, type, TOKENS, cols, 0);
}

/* The variants differ in their scale, in which rows they take, or in nothing. */
static struct view weight_of(struct view set, int variant, struct quantized *quantized)
{
    *quantized = (struct quantized){
        .terms = {.format = FORMAT_INT8, .start = variant == 1 ? SIDE * SIDE : 0},
        .planes = {retyped(set, ELEMENT_INT8, SCALES_BYTE / SIDE, SIDE, 0),
                   retyped(set, ELEMENT_F32, 1, 1, SCALES_BYTE + (variant == 2 ? 4 : 0))}};
    return (struct view){.given = true,
                         .quantized = quantized,
                         .matrix = {NULL, ELEMENT_BF16, 1, SIDE, SIDE, 0, 1, SIDE}};
}

static struct request product(struct caller *caller, int variant, struct quantized *weight,
                              struct view y)
{
    struct request request = product_of(random_rows(caller, ELEMENT_BF16, SIDE),
                                        weight_of(put_set(caller), variant, weight), y);
    request.compute.listed_count = 3;
    return request;
}

static struct request mlp(struct caller *caller, int variant, struct quantized *weight,
                          struct view y)
{
    struct request request = {
        .kind = REQUEST_COMPUTE,
        .compute = {.terms.kind = PLAN_MLP, .first = OPERAND_UP, .listed_count = 6}};
    struct compute_request *layer = &request.compute;
    *compute_view(layer, OPERAND_UP) = *compute_view(layer, OPERAND_DOWN) =
        weight_of(put_set(caller), variant, weight);
    *compute_view(layer, OPERAND_TOKENS) = random_rows(caller, ELEMENT_BF16, SIDE);
    *compute_view(layer, OPERAND_Y) = y;
    return request;
}

static struct request in_blocks(struct caller *caller, int variant, struct quantized *unused,
                                struct view y)
{
    const struct view set = put_set(caller);
    struct request request = product_of(random_rows(caller, ELEMENT_E4M3, SIDE),
                                        retyped(set, ELEMENT_E4M3, SIDE, SIDE, 0), y);
    (void)unused;
    request.compute.terms.has_block_scales = true;
    request.compute.views[OPERAND_SCALE_A] = random_rows(caller, ELEMENT_F32, 1);
    request.compute.views[OPERAND_SCALE_B] =
        retyped(set, ELEMENT_F32, 1, 1, SCALES_BYTE + (variant == 2 ? 4 : 0));
    return request;
}

static struct request (*const kinds[])(struct caller *, int, struct quantized *,
                                       struct view) = {product, mlp, in_blocks};

START_TEST(clients_share_a_weight_only_if_it_is_the_same_and_no_bit_changes)
{
    struct caller *callers[CLIENTS];
    struct request requests[CLIENTS];
    struct quantized weights[CLIENTS];
    float *outputs[CLIENTS], alone[CLIENTS][TOKENS * SIDE];
    for (int i = 0; i < CLIENTS; i++) {
        struct caller *caller = callers[i] = caller_open("a");
        requests[i] =
            kinds[_i](caller, i % 3, &weights[i], caller_region(caller, TOKENS, SIDE, &outputs[i]));
        const struct answer *answer = caller_ask(caller, requests[i]);
        ck_assert_msg(answer->status == STATUS_OK, "%s", answer->error.message);
        ck_assert_float_gt(outputs[i][0], 0);
        memcpy(alone[i], outputs[i], sizeof alone[i]);
        memset(outputs[i], 0, sizeof alone[i]);
    }
    for (int i = 0; i < CLIENTS; i++)
        caller_send(callers[i], requests[i]);
    rig_settle(&rig);
    ck_assert_uint_ge(rig_stats().devices[0].stacked_problems, 4);
    for (int i = 0; i < CLIENTS; i++)
        ck_assert_mem_eq(outputs[i], alone[i], sizeof alone[i]);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("quantised weights");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, clients_share_a_weight_only_if_it_is_the_same_and_no_bit_changes, 0,
                        3);
    return suite;
}
