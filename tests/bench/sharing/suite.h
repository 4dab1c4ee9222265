/* The sharing suite: its cases, and what they all run on. */
#ifndef TESTS_BENCH_SHARING_SUITE_H
#define TESTS_BENCH_SHARING_SUITE_H

#include "tests/bench/common/report.h"
#include "tests/bench/sharing/mps.h"
#include "tests/bench/sharing/pool.h"
#include "tests/bench/sharing/site.h"

enum side {
    SIDE_OURS,
    SIDE_MPS,
    SIDE_PLAIN,
    SIDE_ZEROMQ,
    SIDE_COUNT
};

enum transport {
    TRANSPORT_LOCAL,
    TRANSPORT_TCP,
    TRANSPORT_CURVE
};

enum {
    SUITE_MOST_ROWS = 64,
    SUITE_MOST_ROUNDS = 100,
    NEIGHBOUR_P99_US = 500
};

struct suite_options {
    const char *endpoint; /* Of a daemon that runs already, or NULL. */
    const char *daemon, *device;
    int clients, rounds, window_ms;
    int scale; /* Divides the sizes. */
    bool peers;
};

struct suite {
    struct suite_options options;
    struct report report;
    struct site insecure, curve;
    struct mps mps;
    struct pool pools[SIDE_COUNT];
    struct path cublas_program;
    char set[32];
    struct row rows[SUITE_MOST_ROWS];
    size_t row_count;
    bool failed;
};

struct sharing_case;

/* One case, while it runs. */
struct trial {
    struct suite *suite;
    const struct sharing_case *source;
    struct site *site;
    gemmd *connection;
    struct load load; /* Scaled, and addressed to the daemon. */
    int clients;
    bool sides[SIDE_COUNT]; /* Those that take part, until they fail. */
    struct row row;         /* So far. */
};

struct sharing_case {
    struct target target; /* Its name is the case's. */
    void (*run)(struct trial *trial);
    struct load load;
    bool lone; /* One client, whose median latency is the figure. */
    bool peerless;
    enum transport transport;
    enum side peer;
};

/* Starts the daemons and the clients that the cases need, and waits until they are idle. */
void suite_open(struct suite *suite, const struct sharing_case *const cases[], size_t count);
void suite_close(struct suite *suite);

/* Prints the case's rows. A failure is noted in them, and in suite->failed. */
void suite_run(struct suite *suite, const struct sharing_case *c);

/* These are pool_load and pool_run for one side of a trial. A side that fails leaves the trial. */
void trial_load(struct trial *trial, int first, int count, const struct load *load);
bool trial_run(struct trial *trial, enum side side, int first, int count, struct pace paces[]);

/* The sides in the order of a round, which turns back in every other one. */
enum side trial_turn(int round, int turn);

struct load trial_scaled(const struct trial *trial, struct load load);

/* Notes gemmd_error() as a failure of ours. */
void trial_fail(struct trial *trial, const char *what);

/* Notes that a side's clients have failed. */
void trial_lose_side(struct trial *trial, enum side side);

/* Prints the row, and starts another. */
void trial_report(struct trial *trial);

/* How the cases run. */
void loop_run(struct trial *trial);
void sweep_run(struct trial *trial);
void neighbour_run(struct trial *trial);
void ragged_run(struct trial *trial);
void crowd_run(struct trial *trial);

#endif
