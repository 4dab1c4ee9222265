#include "tests/bench/sharing/suite.h"

#include <assert.h>

/* Small row counts are the point of their cases, so they are not scaled. */
enum {
    SCALED_FROM = 256
};

static int64_t scaled(int64_t size, int scale)
{
    return size < SCALED_FROM ? size : size / scale / 8 * 8;
}

struct load trial_scaled(const struct trial *trial, struct load load)
{
    const int scale = trial->suite->options.scale;
    const bool local = trial->source->transport == TRANSPORT_LOCAL;
    load.m = scaled(load.m, scale);
    load.n = scaled(load.n, scale);
    load.k = scaled(load.k, scale);
    load.address = local ? trial->site->local : trial->site->remote;
    load.set = trial->suite->set;
    return load;
}

void trial_fail(struct trial *trial, const char *what)
{
    row_note(&trial->row, "FAILED to %s: %s", what, gemmd_error());
    trial->sides[SIDE_OURS] = false;
    trial->suite->failed = true;
}

void trial_lose_side(struct trial *trial, enum side side)
{
    row_note(&trial->row, "FAILED: %s; see the error above", trial->suite->pools[side].name);
    trial->sides[side] = false;
    trial->suite->failed = true;
}

void trial_load(struct trial *trial, int first, int count, const struct load *load)
{
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        if (!trial->sides[side])
            continue;
        struct load own = *load;
        if (side == SIDE_ZEROMQ)
            own.address = site_echo(trial->site);
        if (!pool_load(&trial->suite->pools[side], first, count, &own))
            trial_lose_side(trial, side);
    }
}

bool trial_run(struct trial *trial, enum side side, int first, int count, struct pace paces[])
{
    struct suite *suite = trial->suite;
    if (trial->sides[side] &&
        !pool_run(&suite->pools[side], first, count, suite->options.window_ms * 1e3, paces))
        trial_lose_side(trial, side);
    return trial->sides[side];
}

enum side trial_turn(int round, int turn)
{
    return (enum side)(round % 2 ? SIDE_COUNT - 1 - turn : turn);
}

void trial_report(struct trial *trial)
{
    struct suite *suite = trial->suite;
    assert(suite->row_count < SUITE_MOST_ROWS);
    report_row(&suite->report, &trial->row);
    suite->rows[suite->row_count++] = trial->row;
    trial->row = row_blank(trial->row.name, trial->row.unit, trial->row.target);
}
