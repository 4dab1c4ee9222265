/* The cases whose clients run in a closed loop. */
#include <math.h>
#include <stdio.h>

#include "tests/bench/sharing/counters.h"
#include "tests/bench/sharing/suite.h"

static const double NEIGHBOUR_KEPT = 0.8;

static const struct load neighbour_load = {
    .m = 8192, .n = 8192, .k = 8192, .placement = ALL_RESIDENT, .depth = 1};

static struct pace over_rounds(const struct trial *trial, enum side side, const struct pace paces[],
                               int rounds)
{
    return trial->sides[side] ? pace_median(paces, rounds) : (struct pace){NAN, NAN, NAN};
}

static double figure(const struct trial *trial, struct pace pace)
{
    return trial->source->lone ? pace.median_us : pace.rate;
}

static double tail(const struct trial *trial, struct pace pace)
{
    (void)trial;
    return pace.p99_us;
}

/* The least and the most that a side's figure was in any window. */
static void note_range(struct trial *trial, enum side side, const struct pace paces[],
                       double (*figure_of)(const struct trial *, struct pace))
{
    if (!trial->sides[side])
        return;
    double least = INFINITY, most = 0;
    for (int round = 0; round < trial->suite->options.rounds; round++) {
        least = fmin(least, figure_of(trial, paces[round]));
        most = fmax(most, figure_of(trial, paces[round]));
    }
    row_detail(&trial->row, side == SIDE_OURS ? "least" : "peer_least", least);
    row_detail(&trial->row, side == SIDE_OURS ? "most" : "peer_most", most);
}

static void score(struct trial *trial, const struct pace paces[SIDE_COUNT])
{
    const enum side peer = trial->source->peer;
    struct row *row = &trial->row;
    row->ours = figure(trial, paces[SIDE_OURS]);
    row->peer = figure(trial, paces[peer]);
    row->ratio = trial->source->lone ? row->peer / row->ours : row->ours / row->peer;
    row->peer_name = trial->suite->pools[peer].name;
    if (peer != SIDE_MPS)
        row_detail(row, "mps", figure(trial, paces[SIDE_MPS]));
    if (peer != SIDE_PLAIN)
        row_detail(row, "plain", figure(trial, paces[SIDE_PLAIN]));
    if (!trial->source->lone)
        row_detail(row, "median_us", paces[SIDE_OURS].median_us);
    row_detail(row, "p99_us", paces[SIDE_OURS].p99_us);
}

static void measure(struct trial *trial, int clients)
{
    const int rounds = trial->suite->options.rounds;
    struct pace history[SIDE_COUNT][SUITE_MOST_ROUNDS], each[POOL_MOST], paces[SIDE_COUNT];
    const struct counters before = counters_read(trial->connection);
    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < SIDE_COUNT; turn++) {
            const enum side side = trial_turn(round, turn);
            if (trial_run(trial, side, 0, clients, each))
                history[side][round] = pace_combine(each, clients);
        }
    }
    for (enum side side = 0; side < SIDE_COUNT; side++)
        paces[side] = over_rounds(trial, side, history[side], rounds);
    note_range(trial, SIDE_OURS, history[SIDE_OURS], figure);
    note_range(trial, trial->source->peer, history[trial->source->peer], figure);
    row_detail(&trial->row, "clients", clients);
    score(trial, paces);
    if (trial->sides[SIDE_OURS])
        counters_explain(trial->connection, &before, &trial->row);
    trial_report(trial);
}

void loop_run(struct trial *trial)
{
    trial_load(trial, 0, trial->clients, &trial->load);
    measure(trial, trial->clients);
}

void sweep_run(struct trial *trial)
{
    trial_load(trial, 0, trial->clients, &trial->load);
    for (int step = 1; step / 2 < trial->clients; step *= 2) {
        const int clients = step < trial->clients ? step : trial->clients;
        snprintf(trial->row.name, sizeof trial->row.name, "%s-%d", trial->source->target.name,
                 clients);
        measure(trial, clients);
    }
}

/* The small client's latencies, and as `rate` the share of its own pace that the big one keeps. */
static void run_neighbours(struct trial *trial, enum side side, struct pace *pace)
{
    struct pace alone, both[2];
    if (!trial_run(trial, side, 1, 1, &alone) || !trial_run(trial, side, 0, 2, both))
        return;
    *pace = (struct pace){both[1].rate / alone.rate, both[0].median_us, both[0].p99_us};
    if (side == SIDE_OURS && trial->row.detail_count == 0)
        row_detail(&trial->row, "big_alone_us", alone.median_us);
}

void neighbour_run(struct trial *trial)
{
    const struct load big = trial_scaled(trial, neighbour_load);
    const int rounds = trial->suite->options.rounds;
    trial_load(trial, 0, 1, &trial->load);
    trial_load(trial, 1, 1, &big);

    struct pace history[SIDE_COUNT][SUITE_MOST_ROUNDS];
    for (int round = 0; round < rounds; round++) {
        for (int turn = 0; turn < SIDE_COUNT; turn++) {
            const enum side side = trial_turn(round, turn);
            run_neighbours(trial, side, &history[side][round]);
        }
    }
    const struct pace ours = over_rounds(trial, SIDE_OURS, history[SIDE_OURS], rounds);
    const struct pace mps = over_rounds(trial, SIDE_MPS, history[SIDE_MPS], rounds);
    const struct pace plain = over_rounds(trial, SIDE_PLAIN, history[SIDE_PLAIN], rounds);
    struct row *row = &trial->row;
    row->ours = ours.p99_us;
    row->peer = mps.p99_us;
    row->peer_name = "MPS";
    row->ratio = fmin(NEIGHBOUR_P99_US / ours.p99_us, ours.rate / NEIGHBOUR_KEPT);
    note_range(trial, SIDE_OURS, history[SIDE_OURS], tail);
    note_range(trial, SIDE_MPS, history[SIDE_MPS], tail);
    row_detail(row, "plain", plain.p99_us);
    row_detail(row, "median_us", ours.median_us);
    row_detail(row, "kept_percent", 100 * ours.rate);
    row_detail(row, "mps_kept_percent", 100 * mps.rate);
    row_detail(row, "plain_kept_percent", 100 * plain.rate);
    trial_report(trial);
}
