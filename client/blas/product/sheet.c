#include "client/blas/product/sheet.h"

#include <complex.h>
#include <string.h>
#include <sys/param.h>

#include "proto/base/list.h"

/* Threads share a piece in these, since one row may be longer than all of it. */
static const size_t CHUNK_BYTES = 4096;

static struct sheet sheet_of(const struct gemm *gemm, struct gemm_input input, int64_t rows,
                             int64_t cols)
{
    const struct gemm_traits *traits = &gemm_traits[gemm->kind];
    const size_t element_bytes = (size_t)traits->parts * traits->real_bytes;
    const bool is_plain = input.transpose == BLAS_PLAIN;
    return (struct sheet){.data = (char *)input.data,
                          .rows = is_plain ? rows : cols,
                          .real_bytes = traits->real_bytes,
                          .row_bytes = (size_t)(is_plain ? cols : rows) * element_bytes,
                          .pitch_bytes = (size_t)input.ld * element_bytes};
}

struct sheet sheet_of_a(const struct gemm *gemm)
{
    return sheet_of(gemm, gemm->a, gemm->m, gemm->k);
}

struct sheet sheet_of_b(const struct gemm *gemm)
{
    return sheet_of(gemm, gemm->b, gemm->k, gemm->n);
}

struct sheet sheet_of_c(const struct gemm *gemm)
{
    const struct gemm_input c = {gemm->c, gemm->ldc, BLAS_PLAIN};
    struct sheet sheet = sheet_of(gemm, c, gemm->m, gemm->n);
    sheet.triangle = gemm->triangle;
    return sheet;
}

bool sheet_equals(const struct sheet *left, const struct sheet *right)
{
    return left->data == right->data && left->rows == right->rows &&
           left->row_bytes == right->row_bytes && left->pitch_bytes == right->pitch_bytes;
}

size_t sheet_packed_bytes(const struct sheet *sheet)
{
    return (size_t)sheet->rows * sheet->row_bytes;
}

struct span sheet_row(const struct sheet *sheet, int64_t row)
{
    const size_t diagonal = (size_t)row * sheet->real_bytes;
    return (struct span){sheet->triangle == BLAS_UPPER ? diagonal : 0,
                         sheet->triangle == BLAS_LOWER ? diagonal + sheet->real_bytes
                                                       : sheet->row_bytes};
}

/* ---- Walking a piece */

struct walk {
    struct pass pass;
    const struct sheet *sheet;
    struct piece piece;
    double complex alpha, beta;
    /* For bytes that are adjacent on both sides. */
    void (*visit)(const struct walk *walk, void *stored, void *packed, size_t size_bytes);
};

static void walk_band(struct pass *pass, int64_t first_chunk, int64_t end_chunk)
{
    const struct walk *walk = container_of(pass, struct walk, pass);
    const struct sheet *sheet = walk->sheet;
    const struct span whole = walk->piece.span;
    const struct span band = {whole.first + (size_t)first_chunk * CHUNK_BYTES,
                              MIN(whole.first + (size_t)end_chunk * CHUNK_BYTES, whole.end)};
    for (size_t row = band.first / sheet->row_bytes; row * sheet->row_bytes < band.end; row++) {
        const struct span used = sheet_row(sheet, (int64_t)row);
        const size_t start = row * sheet->row_bytes;
        const size_t first = MAX(start + used.first, band.first);
        const size_t end = MIN(start + used.end, band.end);
        if (first < end)
            walk->visit(walk, sheet->data + row * sheet->pitch_bytes + (first - start),
                        walk->piece.data + (first - whole.first), end - first);
    }
}

static void walk_run(struct walk walk, pass_runner *run)
{
    const size_t size_bytes = walk.piece.span.end - walk.piece.span.first;
    walk.pass = (struct pass){walk_band, (int64_t)howmany(size_bytes, CHUNK_BYTES), CHUNK_BYTES};
    run(&walk.pass);
}

static void copy_out(const struct walk *walk, void *stored, void *packed, size_t size_bytes)
{
    (void)walk;
    memcpy(packed, stored, size_bytes);
}

static void copy_in(const struct walk *walk, void *stored, void *packed, size_t size_bytes)
{
    (void)walk;
    memcpy(stored, packed, size_bytes);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define DEFINE_BLEND(name, type)                                                                   \
    static void name(const struct walk *walk, void *stored, void *packed, size_t size_bytes)       \
    {                                                                                              \
        const type alpha = (type)walk->alpha, beta = (type)walk->beta, *from = packed;             \
        type *to = stored;                                                                         \
        for (size_t i = 0; i < size_bytes / sizeof *to; i++)                                       \
            to[i] = beta == 0 ? alpha * from[i] : alpha * from[i] + beta * to[i];                  \
    }
// NOLINTEND(bugprone-macro-parentheses)

DEFINE_BLEND(blend_f32, float)
DEFINE_BLEND(blend_f64, double)
DEFINE_BLEND(blend_c64, float complex)
DEFINE_BLEND(blend_c128, double complex)

void sheet_pack(const struct sheet *sheet, struct piece piece, pass_runner *run)
{
    walk_run((struct walk){.sheet = sheet, .piece = piece, .visit = copy_out}, run);
}

void sheet_blend(const struct sheet *sheet, struct piece piece, double complex alpha,
                 double complex beta, pass_runner *run)
{
    const bool is_f32 = sheet->real_bytes == sizeof(float);
    struct walk walk = {.sheet = sheet, .piece = piece, .alpha = alpha, .beta = beta};
    if (alpha == 1 && beta == 0)
        walk.visit = copy_in;
    else if (cimag(alpha) == 0 && cimag(beta) == 0)
        walk.visit = is_f32 ? blend_f32 : blend_f64;
    else
        walk.visit = is_f32 ? blend_c64 : blend_c128;
    walk_run(walk, run);
}
