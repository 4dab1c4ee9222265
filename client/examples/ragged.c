/* A ragged product, for several batches at once: the experts stay on the device, the
 * tokens are in shared memory, and each batch is handled as it ends. */
#include <gemmd.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    EXPERTS = 4,
    TOKENS = 10,
    WIDTH = 64,
    BATCHES = 3
};

struct batch {
    float tokens[TOKENS][WIDTH]; /* Sorted by expert. */
    int32_t sizes[EXPERTS];
    float outputs[TOKENS][WIDTH];
};

static void check(gemmd_status status)
{
    if (status != GEMMD_OK) {
        fprintf(stderr, "%s: %s\n", gemmd_status_name(status), gemmd_error());
        exit(1);
    }
}

/* Expert e multiplies by e + 1. */
static gemmd_view load_experts(gemmd *gpu)
{
    static float weights[EXPERTS][WIDTH][WIDTH];
    for (int expert = 0; expert < EXPERTS; expert++)
        for (int i = 0; i < WIDTH; i++)
            weights[expert][i][i] = (float)expert + 1;

    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_F32;
    array.rank = 3;
    array.shape = (const int64_t[]){EXPERTS, WIDTH, WIDTH};
    array.data = weights;
    gemmd_tensor tensor;
    gemmd_view view;
    check(gemmd_tensor_create(gpu, &array, &tensor));
    check(gemmd_tensor_view(gpu, tensor, &view));
    return view;
}

static gemmd_call *submit(gemmd *gpu, gemmd_view experts, struct batch *batch)
{
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.ragged = GEMMD_RAGGED_M;
    problem.a = gemmd_matrix(GEMMD_F32, TOKENS, WIDTH, batch->tokens);
    problem.b = experts;
    problem.sizes = gemmd_matrix(GEMMD_INT32, 1, EXPERTS, batch->sizes);
    problem.d = gemmd_matrix(GEMMD_F32, TOKENS, WIDTH, batch->outputs);
    problem.activation = GEMMD_RELU;
    gemmd_call *call;
    check(gemmd_matmul(gpu, &problem, 1, &call));
    return call;
}

static void print(int number, const struct batch *batch)
{
    printf("batch %d:", number);
    for (int token = 0; token < TOKENS; token++)
        printf(" %g", batch->outputs[token][0]);
    printf("\n");
}

int main(void)
{
    gemmd *gpu;
    void *memory;
    struct pollfd ended = {.events = POLLIN};
    check(gemmd_connect(NULL, &gpu));
    check(gemmd_fd(gpu, &ended.fd));
    check(gemmd_alloc(gpu, BATCHES * sizeof(struct batch), &memory));
    const gemmd_view experts = load_experts(gpu);

    struct batch *batches = memory;
    for (int i = 0; i < BATCHES; i++) {
        batches[i] = (struct batch){.sizes = {i, 0, 6 - i, 4}};
        for (int token = 0; token < TOKENS; token++)
            batches[i].tokens[token][0] = 1;
        gemmd_call_set_context(submit(gpu, experts, &batches[i]), &batches[i]);
    }

    for (int left = BATCHES; left > 0;) {
        poll(&ended, 1, -1);
        for (gemmd_call *call; (call = gemmd_next_ended(gpu)); left--) {
            check(gemmd_call_wait(call, 0));
            const struct batch *batch = gemmd_call_context(call);
            print((int)(batch - batches), batch);
        }
    }
    gemmd_close(gpu); /* With its calls, its tensor and its memory. */
}
