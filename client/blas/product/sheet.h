/* A matrix of the program's as it is stored, and copies between it and its packed form: the same
 * rows with no gaps. */
#ifndef CLIENT_BLAS_PRODUCT_SHEET_H
#define CLIENT_BLAS_PRODUCT_SHEET_H

#include "client/blas/product/gemm.h"
#include "client/blas/product/pass.h"

struct sheet {
    char *data;
    int64_t rows;
    size_t real_bytes, row_bytes, pitch_bytes;
    int triangle; /* If it is not 0, nothing outside that triangle is touched. */
};

/* The bytes [first, end). */
struct span {
    size_t first, end;
};

/* Of a valid row-major call. */
struct sheet sheet_of_a(const struct gemm *gemm);
struct sheet sheet_of_b(const struct gemm *gemm);
struct sheet sheet_of_c(const struct gemm *gemm);

bool sheet_equals(const struct sheet *left, const struct sheet *right);
size_t sheet_packed_bytes(const struct sheet *sheet);

/* The part of a row that may be touched. */
struct span sheet_row(const struct sheet *sheet, int64_t row);

/* A span of the packed form, cut between elements, and the memory that holds it. */
struct piece {
    struct span span;
    char *data;
};

void sheet_pack(const struct sheet *sheet, struct piece piece, pass_runner *run);

/* sheet = alpha * piece + beta * sheet, which is not read if beta is 0. Unless both are real, the
 * elements are complex. */
void sheet_blend(const struct sheet *sheet, struct piece piece, double _Complex alpha,
                 double _Complex beta, pass_runner *run);

#endif
