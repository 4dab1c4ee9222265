#include "client/blas/route.h"

#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "client/blas/offload/offload.h"
#include "client/blas/program/caller.h"
#include "client/blas/program/say.h"
#include "proto/base/host.h"

enum mode {
    MODE_AUTO,
    MODE_ALWAYS,
    MODE_NEVER,
    MODE_COUNT
};
static const char *const MODE_NAMES[MODE_COUNT] = {"auto", "always", "never"};

/* Fixed by the first call. */
static pthread_once_t configured = PTHREAD_ONCE_INIT;
static enum mode mode;
static bool verbose;

static pthread_mutex_t rule_lock = PTHREAD_MUTEX_INITIALIZER;
static struct rule rule;

/* The reference cblas_dgemm calls dgemm_, which is this library again. That call is known by its
 * C, since a mere flag would stay set if the program jumped out of the BLAS. */
static _Thread_local const void *forwarded_c;

static void after_fork(void)
{
    pthread_mutex_init(&rule_lock, NULL);
    if (rule.reach != REACH_CPU)
        rule.reach = REACH_NONE; /* The child has yet to pay for a connection. */
    tally_clear();
}

static enum mode read_mode(void)
{
    const char *text = getenv("GEMMD_BLAS_OFFLOAD");
    if (!text || !*text)
        return MODE_AUTO;
    for (enum mode named = 0; named < MODE_COUNT; named++)
        if (strcmp(text, MODE_NAMES[named]) == 0)
            return named;
    say("using the local BLAS, since GEMMD_BLAS_OFFLOAD is \"%s\", "
        "not auto, always or never",
        text);
    return MODE_NEVER;
}

static void configure(void)
{
    struct caller caller;
    caller_save(&caller);
    const char *level = getenv("GEMMD_BLAS_VERBOSE");
    verbose = level && *level && strcmp(level, "0") != 0;
    /* A daemon that inherited LD_PRELOAD would wait for itself. */
    mode = strcmp(program_invocation_short_name, "gemmd") == 0 ? MODE_NEVER : read_mode();
    rule.processors = host_processors();
    pthread_atfork(NULL, NULL, after_fork);
    if (verbose)
        atexit(tally_report);
    caller_restore(&caller);
}

static void record(const struct gemm *gemm, const struct route *route)
{
    const double seconds = 1e-9 * (double)(host_now_ns() - route->start_ns);
    pthread_mutex_lock(&rule_lock);
    rule_record(&rule, gemm, route->side, seconds);
    pthread_mutex_unlock(&rule_lock);
}

/* Connecting takes a while, so it is done without the lock, and may change the rule's choice. */
static enum side choose(const struct gemm *gemm, enum outcome *if_local)
{
    pthread_mutex_lock(&rule_lock);
    enum side side = rule_choose(&rule, gemm);
    pthread_mutex_unlock(&rule_lock);
    if (side == SIDE_LOCAL)
        return side;
    const enum reach reach = offload_find_reach();
    pthread_mutex_lock(&rule_lock);
    rule.reach = reach;
    side = reach == REACH_NONE ? SIDE_LOCAL : rule_choose(&rule, gemm);
    pthread_mutex_unlock(&rule_lock);
    if (reach == REACH_NONE)
        *if_local = OUTCOME_FAILED;
    return side;
}

static enum outcome try_if_it_gains(const struct gemm *gemm, struct route *route)
{
    enum outcome outcome = OUTCOME_KEPT;
    route->side = choose(gemm, &outcome);
    route->start_ns = host_now_ns();
    if (route->side == SIDE_DAEMON)
        outcome = offload_run(gemm);
    if (outcome == OUTCOME_OFFLOADED)
        record(gemm, route);
    return outcome;
}

static enum outcome decide(const struct gemm *gemm, struct route *route)
{
    if (mode == MODE_AUTO && rule_is_candidate(gemm))
        return try_if_it_gains(gemm, route);
    return mode == MODE_ALWAYS && gemm_flops(gemm) > 0 ? offload_run(gemm) : OUTCOME_KEPT;
}

bool route_begin(const struct gemm *gemm, struct route *route)
{
    *route = (struct route){0};
    bool nested = forwarded_c && forwarded_c == gemm->c;
    forwarded_c = NULL;
    if (nested || !gemm_is_valid(gemm))
        return false;
    pthread_once(&configured, configure);
    if (!verbose && (mode == MODE_NEVER || (mode == MODE_AUTO && rule_is_small(gemm))))
        return false;
    struct caller caller;
    caller_save(&caller);
    const enum outcome outcome =
        caller_rounds_as_usual(&caller) ? decide(gemm, route) : OUTCOME_KEPT;
    if (verbose)
        tally_add(gemm, outcome);
    if (outcome != OUTCOME_OFFLOADED)
        forwarded_c = gemm->c;
    caller_restore(&caller);
    return outcome == OUTCOME_OFFLOADED;
}

void route_end(const struct gemm *gemm, const struct route *route)
{
    forwarded_c = NULL;
    if (!route->start_ns)
        return;
    struct caller caller;
    caller_save(&caller);
    record(gemm, route);
    caller_restore(&caller);
}
