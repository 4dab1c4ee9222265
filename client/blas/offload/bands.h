/* Shares a long pass between the calling thread and the workers. */
#ifndef CLIENT_BLAS_OFFLOAD_BANDS_H
#define CLIENT_BLAS_OFFLOAD_BANDS_H

#include "client/blas/product/pass.h"

/* Only while the workers are started. */
pass_runner bands_run;

#endif
