/* The rule of GEMMD_BLAS_OFFLOAD=auto: offload where transfer plus device time should beat the
 * local BLAS. It starts from measured figures, and corrects both sides by the calls that it sees,
 * since BLAS libraries differ a hundredfold, and so do links and devices. It has no lock. */
#ifndef CLIENT_BLAS_RULE_H
#define CLIENT_BLAS_RULE_H

#include "client/blas/gemm.h"

struct rule {
    double local_flops_per_s; /* In f64; f32 counts as twice as fast. */
    double daemon_slowness;   /* Its times as a multiple of the expected ones. */
    double largest_bytes;     /* Of the calls offloaded so far. */
};

/* For a process that may use this many processors. */
struct rule rule_initial(int processors);

/* Whether the call has enough work, and enough for each byte, to gain anywhere. Only such a call is
 * passed to the functions below. */
bool rule_is_candidate(const struct gemm *gemm);

bool rule_prefers_daemon(const struct rule *rule, const struct gemm *gemm);

void rule_record_local(struct rule *rule, const struct gemm *gemm, double seconds);
void rule_record_daemon(struct rule *rule, const struct gemm *gemm, double seconds);

#endif
