/* An expert layer for a client on another host. The experts go to the daemon once, under a name.
 * After that a call sends only the tokens and their routing, and gets only the result, which this
 * program checks.
 *
 * Usage: GEMMD_ENDPOINT=tcp://HOST:PORT expert_layer
 */
#include <gemmd.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXPERTS = 8,
    WIDTH = 64,
    HIDDEN = 128,
    TOKENS = 4,
    SLOTS = 2
};

static void check(gemmd_status status)
{
    if (status != GEMMD_OK) {
        fprintf(stderr, "%s: %s\n", gemmd_status_name(status), gemmd_error());
        exit(1);
    }
}

/* As checkpoints store them, with a row for each output. Expert e gives e * relu(x). */
static gemmd_set put_experts(gemmd *gpu)
{
    static float up[EXPERTS][HIDDEN][WIDTH], down[EXPERTS][WIDTH][HIDDEN];
    for (int expert = 0; expert < EXPERTS; expert++) {
        for (int i = 0; i < WIDTH; i++) {
            up[expert][i][i] = 1;
            down[expert][i][i] = (float)expert;
        }
    }
    const int64_t shapes[2][3] = {{EXPERTS, HIDDEN, WIDTH}, {EXPERTS, WIDTH, HIDDEN}};
    gemmd_array arrays[] = {GEMMD_ARRAY_INIT, GEMMD_ARRAY_INIT};
    for (int i = 0; i < 2; i++) {
        arrays[i].name = i == 0 ? "up" : "down";
        arrays[i].data = i == 0 ? (void *)up : (void *)down;
        arrays[i].type = GEMMD_F32;
        arrays[i].rank = 3;
        arrays[i].shape = shapes[i];
    }
    gemmd_set set;
    check(gemmd_set_put(gpu, "example-experts", arrays, 2, GEMMD_IF_ABSENT, &set, NULL));
    return set;
}

static gemmd_view open_weight(gemmd *gpu, gemmd_set set, const char *name)
{
    gemmd_tensor tensor;
    gemmd_view view;
    check(gemmd_set_tensor(gpu, set, name, &tensor));
    check(gemmd_tensor_view(gpu, tensor, &view));
    return gemmd_transpose(view);
}

static bool is_right(const float *x, const int32_t *choices, const float *weights, const float *y)
{
    float factor = 0;
    for (int slot = 0; slot < SLOTS; slot++)
        factor += choices[slot] < 0 ? 0 : weights[slot] * (float)choices[slot];
    for (int i = 0; i < WIDTH; i++)
        if (y[i] != (x[i] > 0 ? factor * x[i] : 0))
            return false;
    return true;
}

int main(void)
{
    static float x[TOKENS][WIDTH] = {{1}, {2}, {3}, {-4}}, y[TOKENS][WIDTH];
    const int32_t choices[TOKENS][SLOTS] = {{1, 7}, {3, 3}, {5, -1}, {2, 6}}; /* -1 is none. */
    const float weights[TOKENS][SLOTS] = {{0.75F, 0.25F}, {0.5F, 0.5F}, {1, 0}, {0.5F, 0.5F}};

    for (int token = 0; token < TOKENS; token++)
        for (int i = 1; i < WIDTH; i++)
            x[token][i] = x[token][0] + (float)(i % 9);

    gemmd *gpu;
    check(gemmd_connect(NULL, &gpu));
    const gemmd_set experts = put_experts(gpu);

    gemmd_layer layer = GEMMD_LAYER_INIT;
    layer.up.view = open_weight(gpu, experts, "up");
    layer.down.view = open_weight(gpu, experts, "down");
    layer.activation = GEMMD_RELU;
    layer.x = gemmd_matrix(GEMMD_F32, TOKENS, WIDTH, x);
    layer.choices = gemmd_matrix(GEMMD_INT32, TOKENS, SLOTS, choices);
    layer.weights = gemmd_matrix(GEMMD_F32, TOKENS, SLOTS, weights);
    layer.y = gemmd_matrix(GEMMD_F32, TOKENS, WIDTH, y);
    check(gemmd_moe(gpu, &layer, NULL));
    gemmd_close(gpu);

    for (int token = 0; token < TOKENS; token++) {
        if (!is_right(x[token], choices[token], weights[token], y[token])) {
            fprintf(stderr, "the result of token %d is wrong\n", token);
            return 1;
        }
        printf("token %d: %g\n", token, y[token][0]);
    }
}
