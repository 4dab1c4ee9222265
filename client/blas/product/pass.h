/* A pass over a matrix's rows, which may be shared among threads. */
#ifndef CLIENT_BLAS_PRODUCT_PASS_H
#define CLIENT_BLAS_PRODUCT_PASS_H

#include <stddef.h>
#include <stdint.h>

struct pass {
    /* For the rows from `first` up to `end`. Several bands may run at once. */
    void (*band)(struct pass *pass, int64_t first, int64_t end);
    int64_t rows;
    size_t row_bytes;
};

/* Returns when each row has been in one band. */
typedef void pass_runner(struct pass *pass);

#endif
