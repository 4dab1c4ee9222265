/* What became of the calls, for GEMMD_BLAS_VERBOSE. Any thread may call these. */
#ifndef CLIENT_BLAS_PROGRAM_TALLY_H
#define CLIENT_BLAS_PROGRAM_TALLY_H

#include "client/blas/product/gemm.h"

enum outcome {
    OUTCOME_OFFLOADED,
    OUTCOME_KEPT, /* It is better computed locally. */
    OUTCOME_FAILED,
    OUTCOME_COUNT
};

void tally_add(const struct gemm *gemm, enum outcome outcome);
void tally_clear(void);

/* Prints the totals, and a line for each routine that was called. */
void tally_report(void);

#endif
