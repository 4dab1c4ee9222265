#include "tests/bench/sharing/suite.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void start_site(const struct suite *suite, struct site *site)
{
    const struct suite_options *options = &suite->options;
    if (options->endpoint)
        site_borrow(site, options->endpoint);
    else
        site_start(site, options->daemon, options->device, site == &suite->curve);
}

static void define_pool(struct pool *pool, const char *const argv[POOL_ARGUMENTS])
{
    memcpy(pool->argv, argv, sizeof pool->argv);
}

/* A pool that is not defined, or that fails to start, is a missing peer. */
static void start_cuda_peers(struct suite *suite, int clients)
{
    suite->cublas_program = path_beside("gemmd-bench-cublas");
    const char *program = suite->cublas_program.text;
    if (strcmp(suite->options.device, "cpu") == 0 || access(program, X_OK) != 0 ||
        access("/dev/nvidiactl", F_OK) != 0)
        return;
    define_pool(&suite->pools[SIDE_PLAIN], (const char *[POOL_ARGUMENTS]){program});
    if (mps_start(&suite->mps))
        define_pool(&suite->pools[SIDE_MPS],
                    (const char *[POOL_ARGUMENTS]){"env", suite->mps.setting, program, "mps"});
    pool_grow(&suite->pools[SIDE_MPS], clients);
    pool_grow(&suite->pools[SIDE_PLAIN], clients);
}

static void define_pools(struct suite *suite)
{
    static const char *const names[SIDE_COUNT] = {"ours", "MPS", "plain", "ZeroMQ"};
    for (int side = 0; side < SIDE_COUNT; side++)
        suite->pools[side].name = names[side];
    define_pool(&suite->pools[SIDE_OURS],
                (const char *[POOL_ARGUMENTS]){"/proc/self/exe", "--as-gemmd-client"});
    define_pool(&suite->pools[SIDE_ZEROMQ],
                (const char *[POOL_ARGUMENTS]){"/proc/self/exe", "--as-zeromq-client"});
}

static void wait_until_started(struct suite *suite, struct site *site)
{
    gemmd *connection;
    gemmd_info info = GEMMD_INFO_INIT;
    if (site_connect(site, &site->local, &connection) != GEMMD_OK ||
        gemmd_ping(connection, &info) != GEMMD_OK) {
        suite_close(suite);
        die("cannot reach the daemon: %s", gemmd_error());
    }
    gemmd_close(connection);
    snprintf(suite->report.device, sizeof suite->report.device, "%s", info.model);
}

void suite_open(struct suite *suite, const struct sharing_case *const cases[], size_t count)
{
    int local_clients = 0;
    bool curve = false;
    for (size_t i = 0; i < count; i++) {
        const int clients = cases[i]->lone ? 1 : suite->options.clients;
        if (cases[i]->transport == TRANSPORT_LOCAL && !cases[i]->peerless &&
            clients > local_clients)
            local_clients = clients;
        curve |= cases[i]->transport == TRANSPORT_CURVE && !suite->options.endpoint;
    }
    snprintf(suite->set, sizeof suite->set, "gemmd-bench-%d", (int)getpid());
    define_pools(suite);
    start_site(suite, &suite->insecure);
    if (curve)
        start_site(suite, &suite->curve);
    if (suite->options.peers && local_clients > 0)
        start_cuda_peers(suite, local_clients);

    wait_until_started(suite, &suite->insecure);
    if (curve)
        wait_until_started(suite, &suite->curve);
    for (int side = 0; side < SIDE_COUNT; side++)
        if (!pool_drop(&suite->pools[side]))
            suite->pools[side].argv[0] = NULL;
}

void suite_close(struct suite *suite)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        pool_stop(&suite->pools[side]);
    mps_stop(&suite->mps);
    site_stop(&suite->insecure);
    site_stop(&suite->curve);
}

static void choose_sides(struct trial *trial)
{
    const struct suite *suite = trial->suite;
    const bool local = trial->source->transport == TRANSPORT_LOCAL;
    trial->sides[SIDE_OURS] = true;
    if (!suite->options.peers || trial->source->peerless)
        return;
    for (int side = SIDE_OURS + 1; side < SIDE_COUNT; side++) {
        if (local == (side == SIDE_ZEROMQ))
            continue;
        trial->sides[side] = suite->pools[side].argv[0] != NULL;
        if (!trial->sides[side])
            row_note(&trial->row, "peer missing: %s", suite->pools[side].name);
    }
}

static void trial_begin(struct trial *trial)
{
    struct suite *suite = trial->suite;
    const struct sharing_case *c = trial->source;
    trial->site = c->transport == TRANSPORT_CURVE ? &suite->curve : &suite->insecure;
    if (site_has_died(trial->site)) {
        site_stop(trial->site);
        start_site(suite, trial->site);
    }
    trial->clients = c->lone ? 1 : suite->options.clients;
    trial->load = trial_scaled(trial, c->load);
    choose_sides(trial);
    if (site_connect(trial->site, &trial->load.address, &trial->connection) != GEMMD_OK)
        trial_fail(trial, "connect");
    else if (c->load.placement == WEIGHTS_SHARED &&
             connection_put_weights(trial->connection, &trial->load) != GEMMD_OK)
        trial_fail(trial, "put");
}

static void trial_end(struct trial *trial)
{
    for (int side = 0; side < SIDE_COUNT; side++)
        pool_drop(&trial->suite->pools[side]);
    if (trial->connection && trial->load.placement == WEIGHTS_SHARED && !site_has_died(trial->site))
        gemmd_set_remove(trial->connection, trial->load.set);
    gemmd_close(trial->connection);
}

void suite_run(struct suite *suite, const struct sharing_case *c)
{
    /* The targets are for the full sizes, and mean nothing without a peer. */
    const bool judged = c->target.least > 0 && suite->options.scale == 1 && suite->options.peers;
    struct trial trial = {
        .suite = suite,
        .source = c,
        .row = row_blank(c->target.name, c->lone ? "us" : "1/s", judged ? &c->target : NULL),
    };
    if (suite->options.endpoint && c->transport != TRANSPORT_LOCAL)
        return;
    trial_begin(&trial);
    if (trial.sides[SIDE_OURS])
        c->run(&trial);
    else
        trial_report(&trial);
    trial_end(&trial);
}
