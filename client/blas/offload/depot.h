/* The workers and the courier. They last while any thread that has entered does, and no longer:
 * a process whose own threads have all ended must end too. Any thread may call these. */
#ifndef CLIENT_BLAS_OFFLOAD_DEPOT_H
#define CLIENT_BLAS_OFFLOAD_DEPOT_H

#include "client/blas/offload/courier.h"

/* Before the program runs, and may change its directory. */
void depot_init(void);

/* After it the calling thread may send errands, until it leaves or ends. NULL on failure. */
const struct courier *depot_enter(struct error *error);
void depot_leave(void);

#endif
