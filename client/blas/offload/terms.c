#include "client/blas/offload/terms.h"

enum part {
    REAL,
    IMAGINARY
};

/* D's part = sign * A's part * B's part + beta * D's part. A real call has only the first. */
static const struct term {
    enum part d, a, b;
    double sign, beta;
} TERMS[MAX_TERMS] = {
    {REAL, REAL, REAL, 1, 0},
    {REAL, IMAGINARY, IMAGINARY, -1, 1},
    {IMAGINARY, REAL, IMAGINARY, 1, 0},
    {IMAGINARY, IMAGINARY, REAL, 1, 1},
};

/* The real parts of a packed matrix that is rows x cols once its transpose is applied. */
static gemmd_view view_of(const struct gemm_traits *traits, gemmd_tensor tensor, struct span place,
                          int transpose, int64_t rows, int64_t cols)
{
    const bool is_plain = transpose == BLAS_PLAIN;
    return (gemmd_view){.type = traits->real_bytes == sizeof(float) ? GEMMD_F32 : GEMMD_F64,
                        .rows = rows,
                        .cols = cols,
                        .row_stride = traits->parts * (is_plain ? cols : 1),
                        .col_stride = traits->parts * (is_plain ? 1 : rows),
                        .tensor = tensor,
                        .offset = (int64_t)(place.first / traits->real_bytes)};
}

static double sign_of(struct gemm_input input, enum part part)
{
    return input.transpose == BLAS_CONJUGATED && part == IMAGINARY ? -1 : 1;
}

static gemmd_problem problem_of(const struct cargo *cargo, gemmd_tensor tensor,
                                const struct term *term)
{
    const struct gemm *gemm = &cargo->gemm;
    const struct gemm_traits *traits = &gemm_traits[gemm->kind];
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = view_of(traits, tensor, cargo->a, gemm->a.transpose, gemm->m, gemm->k);
    problem.b = view_of(traits, tensor, cargo->b, gemm->b.transpose, gemm->k, gemm->n);
    problem.d = view_of(traits, tensor, cargo->product, BLAS_PLAIN, gemm->m, gemm->n);
    problem.a.offset += term->a;
    problem.b.offset += term->b;
    problem.d.offset += term->d;
    problem.alpha = term->sign * sign_of(gemm->a, term->a) * sign_of(gemm->b, term->b);
    problem.beta = term->beta;
    if (term->beta != 0)
        problem.c = problem.d;
    return problem;
}

size_t terms_write(const struct cargo *cargo, gemmd_tensor tensor, gemmd_problem terms[MAX_TERMS])
{
    const size_t count = gemm_traits[cargo->gemm.kind].parts == 1 ? 1 : MAX_TERMS;
    for (size_t i = 0; i < count; i++)
        terms[i] = problem_of(cargo, tensor, &TERMS[i]);
    return count;
}
