/* Decodes the requests that have views. */
#ifndef DAEMON_IO_LINK_DECODE_COMPUTE_H
#define DAEMON_IO_LINK_DECODE_COMPUTE_H

#include "daemon/core/request.h"
#include "proto/wire/arena.h"
#include "proto/wire/gemmd.pb-c.h"

/* False when the body is of another kind. `compute` starts zeroed. */
bool decode_compute(const Gemmd__Wire__Request *message, struct arena *arena,
                    struct compute_request *compute, struct error *refusal);

#endif
