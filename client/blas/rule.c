#include "client/blas/rule.h"

/* First guesses, which the timing of real calls corrects. */
static const double PROCESSOR_FLOPS_PER_S = 30e9;
static const double DEVICE_FLOPS_PER_S = 40e12;
static const double TRANSFER_BYTES_PER_S = 4e9;
static const double ROUND_TRIP_S = 100e-6;

/* A near tie stays local, and leaves the shared device to others. */
static const double REQUIRED_GAIN = 1.25;

static const double CANDIDATE_FLOPS = 2.0 * 256 * 256 * 256;
static const double CANDIDATE_FLOPS_PER_BYTE = 8;

/* How far a call moves an estimate towards what it showed. */
static const double LEARNING_RATE = 0.5;

/* A daemon that is never chosen is never measured. So each local call forgives a little of its
 * slowness, and one that was only busy for a while is tried again. */
static const double FORGIVING_RATE = 0.03;

static void move_towards(double *estimate, double value, double rate)
{
    *estimate += rate * (value - *estimate);
}

static double f64_flops(const struct gemm *gemm)
{
    return gemm_flops(gemm) * (double)gemm->element_bytes / sizeof(double);
}

static double expected_daemon_seconds(const struct gemm *gemm)
{
    return ROUND_TRIP_S + gemm_bytes(gemm) / TRANSFER_BYTES_PER_S +
           gemm_flops(gemm) / DEVICE_FLOPS_PER_S;
}

struct rule rule_initial(int processors)
{
    return (struct rule){processors * PROCESSOR_FLOPS_PER_S, 1, 0};
}

bool rule_is_candidate(const struct gemm *gemm)
{
    double flops = gemm_flops(gemm);
    return flops >= CANDIDATE_FLOPS && flops >= CANDIDATE_FLOPS_PER_BYTE * gemm_bytes(gemm);
}

bool rule_prefers_daemon(const struct rule *rule, const struct gemm *gemm)
{
    double daemon_s = rule->daemon_slowness * expected_daemon_seconds(gemm);
    return REQUIRED_GAIN * daemon_s < f64_flops(gemm) / rule->local_flops_per_s;
}

void rule_record_local(struct rule *rule, const struct gemm *gemm, double seconds)
{
    if (seconds > 0)
        move_towards(&rule->local_flops_per_s, f64_flops(gemm) / seconds, LEARNING_RATE);
    if (rule->daemon_slowness > 1)
        move_towards(&rule->daemon_slowness, 1, FORGIVING_RATE);
}

void rule_record_daemon(struct rule *rule, const struct gemm *gemm, double seconds)
{
    /* The largest call so far pays for making regions, and takes five times as long as its like. */
    if (gemm_bytes(gemm) > rule->largest_bytes) {
        rule->largest_bytes = gemm_bytes(gemm);
        return;
    }
    move_towards(&rule->daemon_slowness, seconds / expected_daemon_seconds(gemm), LEARNING_RATE);
}
