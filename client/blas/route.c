#include "client/blas/route.h"

#include <errno.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/blas/offload.h"
#include "client/blas/rule.h"
#include "proto/host.h"

enum mode {
    MODE_AUTO,
    MODE_ALWAYS,
    MODE_NEVER,
    MODE_COUNT
};
static const char *const MODE_NAMES[MODE_COUNT] = {"auto", "always", "never"};

enum outcome {
    OUTCOME_OFFLOADED,
    OUTCOME_KEPT,
    OUTCOME_FAILED,
    OUTCOME_COUNT
};

struct tally {
    atomic_ullong calls, megaflops;
};

/* Fixed by the first call. */
static pthread_once_t configured = PTHREAD_ONCE_INIT;
static enum mode mode;
static bool verbose;

static pthread_mutex_t rule_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rule rule;
static struct tally tallies[OUTCOME_COUNT];

/* The reference cblas_dgemm calls dgemm_, which is this library again. */
static _Thread_local bool forwarding;

static void tally_add(enum outcome outcome, const struct gemm *gemm)
{
    if (!verbose)
        return;
    tallies[outcome].calls++;
    tallies[outcome].megaflops += (unsigned long long)(gemm_flops(gemm) / 1e6 + 0.5);
}

static void report(void)
{
    unsigned long long calls = 0, megaflops = 0;
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++) {
        calls += tallies[outcome].calls;
        megaflops += tallies[outcome].megaflops;
    }
    const struct tally *offloaded = &tallies[OUTCOME_OFFLOADED];
    fprintf(stderr,
            "gemmd_blas: offloaded %llu of %llu calls, %.3f of %.3f GFLOP; "
            "the daemon could not take %llu\n",
            offloaded->calls, calls, (double)offloaded->megaflops / 1e3, (double)megaflops / 1e3,
            tallies[OUTCOME_FAILED].calls);
}

static void after_fork(void)
{
    offload_after_fork();
    pthread_mutex_init(&rule_lock, NULL);
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        tallies[outcome].calls = tallies[outcome].megaflops = 0;
}

static enum mode read_mode(void)
{
    const char *text = getenv("GEMMD_BLAS_OFFLOAD");
    if (!text || !*text)
        return MODE_AUTO;
    for (enum mode named = 0; named < MODE_COUNT; named++)
        if (strcmp(text, MODE_NAMES[named]) == 0)
            return named;
    fprintf(stderr,
            "gemmd_blas: using the local BLAS, since GEMMD_BLAS_OFFLOAD is \"%s\", "
            "not auto, always or never\n",
            text);
    return MODE_NEVER;
}

static void configure(void)
{
    const char *level = getenv("GEMMD_BLAS_VERBOSE");
    verbose = level && *level && strcmp(level, "0") != 0;
    /* A daemon that inherited LD_PRELOAD would wait for itself. */
    mode = strcmp(program_invocation_short_name, "gemmd") == 0 ? MODE_NEVER : read_mode();
    rule = rule_initial(host_processors());
    pthread_atfork(NULL, NULL, after_fork);
    if (verbose)
        atexit(report);
}

static void record(void (*learn)(struct rule *, const struct gemm *, double),
                   const struct gemm *gemm, double start_s)
{
    double seconds = host_now_s() - start_s;
    pthread_mutex_lock(&rule_lock);
    learn(&rule, gemm, seconds);
    pthread_mutex_unlock(&rule_lock);
}

static enum outcome try_always(const struct gemm *gemm)
{
    return offload_connect() != OFFLOAD_NONE && offload_run(gemm) ? OUTCOME_OFFLOADED
                                                                  : OUTCOME_FAILED;
}

static enum outcome try_if_it_gains(const struct gemm *gemm)
{
    pthread_mutex_lock(&rule_lock);
    bool gains = rule_prefers_daemon(&rule, gemm);
    pthread_mutex_unlock(&rule_lock);
    if (!gains)
        return OUTCOME_KEPT;
    enum offload_device device = offload_connect();
    if (device != OFFLOAD_GPU)
        return device == OFFLOAD_CPU ? OUTCOME_KEPT : OUTCOME_FAILED;
    double start_s = host_now_s();
    if (!offload_run(gemm))
        return OUTCOME_FAILED;
    record(rule_record_daemon, gemm, start_s);
    return OUTCOME_OFFLOADED;
}

bool route_begin(const struct gemm *gemm, struct route *route)
{
    *route = (struct route){0};
    /* A bad call claims nothing, since the next BLAS's xerbla need not return. */
    if (forwarding || !gemm_is_valid(gemm))
        return false;
    pthread_once(&configured, configure);
    bool candidate = mode == MODE_AUTO && rule_is_candidate(gemm);
    enum outcome outcome = OUTCOME_KEPT;
    if (candidate)
        outcome = try_if_it_gains(gemm);
    else if (mode == MODE_ALWAYS && gemm_flops(gemm) > 0)
        outcome = try_always(gemm);
    tally_add(outcome, gemm);
    if (outcome == OUTCOME_OFFLOADED)
        return true;
    forwarding = true;
    *route = (struct route){.claimed = true, .start_s = candidate ? host_now_s() : 0};
    return false;
}

void route_end(const struct gemm *gemm, const struct route *route)
{
    if (route->claimed)
        forwarding = false;
    if (route->start_s > 0)
        record(rule_record_local, gemm, route->start_s);
}
