#include "client/blas/product/rule.h"

#include <math.h>
#include <sys/param.h>

static const int64_t CANDIDATE_VOLUME = (int64_t)256 * 256 * 256;
static const double CANDIDATE_FLOPS_PER_BYTE = 8;

/* The guesses lean towards the local BLAS, so that a first call does not lose. */
static const double PROCESSOR_F64_FLOPS_PER_S = 50e9;
static const double DEVICE_FLOPS_PER_S = 40e12;
static const double PROCESSOR_BYTES_PER_S = 2.5e9;
static const double NEAR_BYTES_PER_S = 10e9;
static const double FAR_BYTES_PER_S = 0.5e9;
static const double ROUND_TRIPS_S = 500e-6;
static const double CONNECTING_S = 40e-3; /* With loading the courier, and making the trays. */

/* A near tie stays local, and leaves the shared device to others. */
static const double REQUIRED_GAIN = 1.25;

/* A side that is never chosen is never measured. So one that might win, if it took this share of
 * its guessed time, is given a trial now and then. */
static const double BEST_RATIO = 0.5;

/* The share of the program's time that may be risked on trials and on connecting. */
static const double RISKED_SHARE = 0.05;

bool rule_is_small(const struct gemm *gemm)
{
    int64_t area, volume;
    return !__builtin_mul_overflow(gemm->m, gemm->n, &area) &&
           !__builtin_mul_overflow(area, gemm->k, &volume) && volume < CANDIDATE_VOLUME;
}

bool rule_is_candidate(const struct gemm *gemm)
{
    return !rule_is_small(gemm) && gemm_flops(gemm) >= CANDIDATE_FLOPS_PER_BYTE * gemm_bytes(gemm);
}

/* Each class has sides twice as long as the one before. */
static int class_index(const struct gemm *gemm)
{
    const double volume = (double)gemm->m * (double)gemm->n * (double)gemm->k;
    return MIN(ilogb(volume / (double)CANDIDATE_VOLUME) / 3, RULE_CLASSES - 1);
}

static double guess_local_s(const struct rule *rule, const struct gemm *gemm)
{
    const double width = (double)gemm_traits[gemm->kind].real_bytes / sizeof(double);
    return gemm_flops(gemm) * width / (rule->processors * PROCESSOR_F64_FLOPS_PER_S);
}

static double guess_daemon_s(const struct rule *rule, const struct gemm *gemm)
{
    const double link = rule->reach == REACH_FAR_GPU ? FAR_BYTES_PER_S : NEAR_BYTES_PER_S;
    const double bytes_per_s = fmin(link, rule->processors * PROCESSOR_BYTES_PER_S);
    const double flops = gemm_flops(gemm) * (gemm->triangle ? 2 : 1);
    return ROUND_TRIPS_S + gemm_bytes(gemm) / bytes_per_s + flops / DEVICE_FLOPS_PER_S;
}

static double guess_s(const struct rule *rule, const struct gemm *gemm, enum side side)
{
    return side == SIDE_LOCAL ? guess_local_s(rule, gemm) : guess_daemon_s(rule, gemm);
}

/* The mean without the slowest, since one slow call says little: a first one starts threads, or
 * makes memory. The guess stands in for a second sample. */
static double usual_ratio(const struct history *history)
{
    const size_t count = MIN(history->count, RULE_SAMPLES);
    if (count < 2)
        return count == 1 ? fmin(history->ratios[0], 1) : 1;
    double sum = 0, slowest = 0;
    for (size_t i = 0; i < count; i++) {
        sum += history->ratios[i];
        slowest = fmax(slowest, history->ratios[i]);
    }
    return (sum - slowest) / (double)(count - 1);
}

struct prospect {
    double usual_s, best_s;
};

static struct prospect prospect_of(const struct rule *rule, const struct class *class,
                                   const struct gemm *gemm, enum side side)
{
    const double weight_s = guess_s(rule, gemm, side) * (side == SIDE_DAEMON ? REQUIRED_GAIN : 1);
    return (struct prospect){weight_s * usual_ratio(&class->histories[side]),
                             weight_s * BEST_RATIO};
}

static bool deserves_trial(struct prospect loser, struct prospect winner, double stake_s)
{
    return loser.best_s < winner.usual_s && loser.usual_s <= stake_s;
}

enum side rule_choose(const struct rule *rule, const struct gemm *gemm)
{
    if (rule->reach == REACH_CPU)
        return SIDE_LOCAL;
    const struct class *class = &rule->classes[gemm->kind][class_index(gemm)];
    const struct prospect local = prospect_of(rule, class, gemm, SIDE_LOCAL);
    const struct prospect daemon = prospect_of(rule, class, gemm, SIDE_DAEMON);
    const double connecting_s = rule->reach == REACH_NONE ? CONNECTING_S : 0;
    double stakes_s[SIDE_COUNT] = {0}; /* What each side may risk, to end the other's streak. */
    stakes_s[class->latest == SIDE_LOCAL ? SIDE_DAEMON : SIDE_LOCAL] =
        RISKED_SHARE * class->streak_s;
    const double stake_s = stakes_s[SIDE_DAEMON] - connecting_s;
    if (daemon.usual_s >= local.usual_s)
        return deserves_trial(daemon, local, stake_s) ? SIDE_DAEMON : SIDE_LOCAL;
    if (daemon.usual_s > local.usual_s + stake_s)
        return SIDE_LOCAL;
    return deserves_trial(local, daemon, stakes_s[SIDE_LOCAL]) ? SIDE_LOCAL : SIDE_DAEMON;
}

void rule_record(struct rule *rule, const struct gemm *gemm, enum side side, double seconds)
{
    struct class *class = &rule->classes[gemm->kind][class_index(gemm)];
    struct history *history = &class->histories[side];
    history->ratios[history->count++ % RULE_SAMPLES] = seconds / guess_s(rule, gemm, side);
    class->streak_s = seconds + (side == class->latest ? class->streak_s : 0);
    class->latest = side;
}
