/* The backends that need no CUDA. */
#ifndef TESTS_BENCH_WORKER_BACKENDS_H
#define TESTS_BENCH_WORKER_BACKENDS_H

#include "tests/bench/worker/worker.h"

extern const struct backend through_gemmd, through_zeromq;

/* The other end of through_zeromq: a ROUTER on a loopback port, whose endpoint it prints. It uses
 * CURVE unless `key_file` is NULL. */
_Noreturn void echo_serve(const char *key_file);

#endif
