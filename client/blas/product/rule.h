/* The rule of GEMMD_BLAS_OFFLOAD=auto: a call goes to the side that should be quicker. It starts
 * from guesses, and corrects them by the calls that it sees, since BLAS libraries differ a
 * hundredfold, and so do links and devices. It has no lock and no clock. */
#ifndef CLIENT_BLAS_PRODUCT_RULE_H
#define CLIENT_BLAS_PRODUCT_RULE_H

#include "client/blas/product/gemm.h"

/* What lies at the other end of the connection. */
enum reach {
    REACH_NONE,
    REACH_CPU,
    REACH_FAR_GPU, /* With no shared memory. */
    REACH_NEAR_GPU
};

enum side {
    SIDE_LOCAL,
    SIDE_DAEMON,
    SIDE_COUNT
};

enum {
    RULE_SAMPLES = 8,
    RULE_CLASSES = 16
};

/* The latest times of one side, as multiples of the guessed ones. */
struct history {
    double ratios[RULE_SAMPLES];
    uint64_t count;
};

/* Calls of one routine and of similar size. They tell nothing about others. */
struct class
{
    struct history histories[SIDE_COUNT];
    enum side latest;
    double streak_s; /* What its calls have taken since they last changed sides. */
};

/* Start it zeroed, but for `processors`. */
struct rule {
    int processors;   /* Those that the process may use. */
    enum reach reach; /* The caller keeps it up to date. */
    struct class classes[GEMM_KIND_COUNT][RULE_CLASSES];
};

/* Whether the call is too small to be a candidate. It does no floating-point arithmetic. */
bool rule_is_small(const struct gemm *gemm);

/* Whether the call has enough work, and enough for each byte, to gain anywhere. Only such a call is
 * passed to the functions below. */
bool rule_is_candidate(const struct gemm *gemm);

/* With REACH_NONE, the daemon's side means that it is worth connecting and asking again. */
enum side rule_choose(const struct rule *rule, const struct gemm *gemm);

/* A call that the daemon was given and did not deliver is the daemon's, with all of its time. */
void rule_record(struct rule *rule, const struct gemm *gemm, enum side side, double seconds);

#endif
