/* One call's way to the daemon and back. Only while the workers are started. */
#ifndef CLIENT_BLAS_OFFLOAD_TRIP_H
#define CLIENT_BLAS_OFFLOAD_TRIP_H

#include "client/blas/offload/courier.h"

enum status trip_find_reach(const struct courier *courier, enum reach *reach, struct error *error);

/* For a valid call with something to multiply. A product that is out of range is no failure, but
 * is not delivered. Unless it is, all that the call reads is as it was. */
enum status trip_multiply(const struct courier *courier, const struct gemm *gemm,
                          bool *is_delivered, struct error *error);

#endif
