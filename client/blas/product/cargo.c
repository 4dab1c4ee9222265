#include "client/blas/product/cargo.h"

#include <sys/param.h>

/* A device reads an aligned matrix where it lies. */
static const size_t ALIGN_BYTES = 256;

static struct span span_after(struct span before, const struct sheet *sheet)
{
    const size_t first = roundup(before.end, ALIGN_BYTES);
    return (struct span){first, first + sheet_packed_bytes(sheet)};
}

struct cargo cargo_of(const struct gemm *gemm)
{
    struct cargo cargo = {.gemm = gemm_row_major(gemm)};
    const struct sheet a = sheet_of_a(&cargo.gemm), b = sheet_of_b(&cargo.gemm),
                       c = sheet_of_c(&cargo.gemm);
    cargo.a = (struct span){0, sheet_packed_bytes(&a)};
    cargo.b = sheet_equals(&a, &b) ? cargo.a : span_after(cargo.a, &b);
    cargo.product = span_after(cargo.b, &c);
    return cargo;
}

/* Packs what the piece has of a sheet that lies at `place` in the tensor. */
static void pack_share(struct sheet sheet, struct span place, struct piece piece, pass_runner *run)
{
    const size_t first = MAX(place.first, piece.span.first), end = MIN(place.end, piece.span.end);
    if (first >= end)
        return;
    const struct piece share = {{first - place.first, end - place.first},
                                piece.data + (first - piece.span.first)};
    sheet_pack(&sheet, share, run);
}

void cargo_pack(const struct cargo *cargo, struct piece piece, pass_runner *run)
{
    pack_share(sheet_of_a(&cargo->gemm), cargo->a, piece, run);
    if (cargo->b.first != cargo->a.first)
        pack_share(sheet_of_b(&cargo->gemm), cargo->b, piece, run);
}
