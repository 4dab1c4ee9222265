#include <gemmd.h>
#include <stdio.h>

int main(void)
{
    float a[2][3] = {{1, 2, 3}, {4, 5, 6}}, b[3][2] = {{1, 0}, {0, 1}, {1, 1}}, d[2][2] = {0};
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = gemmd_matrix(GEMMD_F32, 2, 3, a);
    problem.b = gemmd_matrix(GEMMD_F32, 3, 2, b);
    problem.d = gemmd_matrix(GEMMD_F32, 2, 2, d);
    gemmd *gpu;
    if (gemmd_connect(NULL, &gpu) || gemmd_matmul(gpu, &problem, 1, NULL)) {
        fprintf(stderr, "%s\n", gemmd_error());
        return 1;
    }
    printf("%g %g\n%g %g\n", d[0][0], d[0][1], d[1][0], d[1][1]);
    gemmd_close(gpu);
}
