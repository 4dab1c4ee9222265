#include "client/blas/program/tally.h"

#include <stdatomic.h>

#include "client/blas/program/caller.h"
#include "client/blas/program/say.h"

static struct {
    atomic_ullong calls, megaflops;
} tallies[GEMM_KIND_COUNT][OUTCOME_COUNT];

void tally_add(const struct gemm *gemm, enum outcome outcome)
{
    tallies[gemm->kind][outcome].calls++;
    tallies[gemm->kind][outcome].megaflops += (unsigned long long)(gemm_flops(gemm) / 1e6 + 0.5);
}

void tally_clear(void)
{
    for (int kind = 0; kind < GEMM_KIND_COUNT; kind++)
        for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
            tallies[kind][outcome].calls = tallies[kind][outcome].megaflops = 0;
}

struct sum {
    unsigned long long calls, offloaded_calls, failed_calls;
    double gigaflops, offloaded_gigaflops;
};

static void sum_add(struct sum *sum, enum gemm_kind kind)
{
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        sum->calls += tallies[kind][outcome].calls;
        sum->gigaflops += (double)tallies[kind][outcome].megaflops / 1e3;
    }
    sum->offloaded_calls += tallies[kind][OUTCOME_OFFLOADED].calls;
    sum->offloaded_gigaflops += (double)tallies[kind][OUTCOME_OFFLOADED].megaflops / 1e3;
    sum->failed_calls += tallies[kind][OUTCOME_FAILED].calls;
}

static void sum_say(const struct sum *sum, const char *label)
{
    say("%s %llu of %llu calls, %.3f of %.3f GFLOP; the daemon could not take %llu", label,
        sum->offloaded_calls, sum->calls, sum->offloaded_gigaflops, sum->gigaflops,
        sum->failed_calls);
}

void tally_report(void)
{
    struct caller caller;
    caller_save(&caller);
    struct sum total = {0};
    for (int kind = 0; kind < GEMM_KIND_COUNT; kind++)
        sum_add(&total, kind);
    sum_say(&total, "offloaded");
    for (int kind = 0; kind < GEMM_KIND_COUNT; kind++) {
        struct sum sum = {0};
        sum_add(&sum, kind);
        if (sum.calls > 0)
            sum_say(&sum, gemm_traits[kind].name);
    }
    caller_restore(&caller);
}
