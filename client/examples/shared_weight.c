/* One of many programs that share a resident weight. For two seconds it multiplies ROWS rows by
 * that weight, and checks each result. deploy/quickstart runs eight of them at once. */
#include <gemmd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SIDE = 1024,
    MAX_ROWS = 256,
    SECONDS = 2
};

static void check(gemmd_status status)
{
    if (status != GEMMD_OK) {
        fprintf(stderr, "shared_weight: %s\n", gemmd_error());
        exit(1);
    }
}

/* Small whole numbers, whose products and sums are exact. */
static int value_at(int row, int col)
{
    return (row * 5 + col * col) % 7 - 3;
}

static void fill_bf16(uint16_t *matrix, int rows)
{
    for (int i = 0; i < rows * SIDE; i++) {
        const float value = (float)value_at(i / SIDE, i % SIDE);
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        matrix[i] = bits >> 16;
    }
}

/* The first program to come stores the weight, and the others open it. */
static gemmd_view open_weight(gemmd *gpu)
{
    static uint16_t values[SIDE * SIDE];
    fill_bf16(values, SIDE);
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_BF16;
    array.rank = 2;
    array.shape = (int64_t[]){SIDE, SIDE};
    array.data = values;
    check(gemmd_set_put(gpu, "example-weight", &array, 1, GEMMD_IF_ABSENT, NULL, NULL));

    gemmd_tensor tensor;
    gemmd_view view;
    check(gemmd_tensor_open(gpu, "example-weight", &tensor));
    check(gemmd_tensor_view(gpu, tensor, &view));
    return view;
}

static void multiply_here(float *y, int rows)
{
    for (int i = 0; i < rows * SIDE; i++) {
        int sum = 0;
        for (int p = 0; p < SIDE; p++)
            sum += value_at(i / SIDE, p) * value_at(i % SIDE, p);
        y[i] = (float)sum;
    }
}

static double now_s(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
    const int rows = argc == 2 ? (int)strtol(argv[1], NULL, 10) : 0;
    if (rows < 1 || rows > MAX_ROWS) {
        fprintf(stderr, "usage: shared_weight ROWS, from 1 to %d\n", MAX_ROWS);
        return 2;
    }
    static float expected[MAX_ROWS * SIDE];
    multiply_here(expected, rows);

    gemmd *gpu;
    void *x, *y;
    const size_t y_bytes = sizeof(float) * rows * SIDE;
    check(gemmd_connect(NULL, &gpu));
    check(gemmd_alloc(gpu, sizeof(uint16_t) * rows * SIDE, &x));
    check(gemmd_alloc(gpu, y_bytes, &y));
    fill_bf16(x, rows);

    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_BF16, rows, SIDE, x);
    problem.b = gemmd_transpose(open_weight(gpu));
    problem.d = gemmd_matrix(GEMMD_F32, rows, SIDE, y);

    const double start_s = now_s();
    int count = 0;
    for (; now_s() < start_s + SECONDS; count++) {
        memset(y, 0xff, y_bytes);
        check(gemmd_matmul(gpu, &problem, 1, NULL));
        if (memcmp(y, expected, y_bytes) != 0) {
            fprintf(stderr, "shared_weight: product %d is wrong\n", count);
            return 1;
        }
    }
    const double rate = count / (now_s() - start_s);
    printf("%3dx%dx%d bf16: %6d results right, %6.0f products/s, %7.1f GFLOP/s\n", rows, SIDE, SIDE,
           count, rate, rate * 2e-9 * rows * SIDE * SIDE);
    gemmd_close(gpu);
    return 0;
}
