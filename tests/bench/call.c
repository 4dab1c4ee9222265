/* The C side of overhead.py: prints the median microseconds of a blocking 8x8x8 f32 product. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "gemmd.h"

enum {
    SIDE = 8,
    CALLS = 2000
};

static double now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e6 * (double)now.tv_sec + 1e-3 * (double)now.tv_nsec;
}

static int compare(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

static gemmd_status time_calls(gemmd *gpu, double *times_us)
{
    float a[SIDE * SIDE], b[SIDE * SIDE], d[SIDE * SIDE];
    for (int i = 0; i < SIDE * SIDE; i++)
        a[i] = b[i] = (float)i;
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_F32, SIDE, SIDE, a);
    problem.b = gemmd_matrix(GEMMD_F32, SIDE, SIDE, b);
    problem.d = gemmd_matrix(GEMMD_F32, SIDE, SIDE, d);
    gemmd_status status = GEMMD_OK;
    for (int call = 0; call < CALLS && status == GEMMD_OK; call++) {
        double start_us = now_us();
        status = gemmd_matmul(gpu, &problem, 1, NULL);
        times_us[call] = now_us() - start_us;
    }
    return status;
}

int main(void)
{
    static double times_us[CALLS];
    gemmd *gpu = NULL;
    int failed = gemmd_connect(NULL, &gpu) != GEMMD_OK || time_calls(gpu, times_us) != GEMMD_OK;
    if (failed) {
        fprintf(stderr, "gemmd-bench-call: %s\n", gemmd_error());
    } else {
        qsort(times_us, CALLS, sizeof(*times_us), compare);
        printf("%.2f\n", times_us[CALLS / 2]);
    }
    gemmd_close(gpu);
    return failed;
}
