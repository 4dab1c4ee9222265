#include "tests/bench/worker/worker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/bench/common/sample.h"
#include "tests/bench/worker/values.h"

enum {
    MOST_LATENCIES = 1 << 18,
    LINE_BYTES = 2 * PATH_MAX
};

/* The start of a run, while the other clients get going, is not counted. */
static const double WARM_UP_FRACTION = 0.1;

struct worker {
    const struct backend *backend;
    struct station station;
    bool loaded;
    char fields[LINE_BYTES]; /* The load's strings. */
    uint64_t submitted, ended;
    int weights[LOAD_MOST_DEPTH]; /* Of each slot's latest request. */
    double submit_us[LOAD_MOST_DEPTH];
    double latencies_us[MOST_LATENCIES];
};

static bool results_come_back(const struct worker *worker)
{
    return worker->backend->computes && worker->station.load.placement != ALL_RESIDENT;
}

static uint16_t *last_element(const struct station *station, int slot)
{
    return &station->d[slot][station->load.m * station->load.n - 1];
}

/* Clients start on different weights, so that they are in step only if the server makes them. */
static void submit_next(struct worker *worker)
{
    const struct load *load = &worker->station.load;
    const int slot = (int)(worker->submitted % (uint64_t)load->depth);
    const uint64_t turn = worker->submitted++ + (uint64_t)load->client;
    worker->weights[slot] = (int)(turn % (uint64_t)load_weights(load));
    *last_element(&worker->station, slot) = VALUES_POISON;
    worker->submit_us[slot] = now_us();
    worker->backend->submit(&worker->station, slot, worker->weights[slot]);
}

/* Returns the slot. */
static int wait_oldest(struct worker *worker)
{
    const int slot = (int)(worker->ended++ % (uint64_t)worker->station.load.depth);
    worker->backend->wait(&worker->station, slot);
    if (results_come_back(worker) && *last_element(&worker->station, slot) == VALUES_POISON)
        die("WRONG: a request ended before its result had come");
    return slot;
}

static void fill_slots(struct worker *worker)
{
    while (worker->submitted - worker->ended < (uint64_t)worker->station.load.depth)
        submit_next(worker);
}

static void drain_and_check(struct worker *worker)
{
    const struct station *station = &worker->station;
    while (worker->ended < worker->submitted)
        wait_oldest(worker);
    if (!worker->backend->computes)
        return;
    if (station->load.placement == ALL_RESIDENT)
        worker->backend->fetch(station);
    for (int slot = 0; slot < station->load.depth; slot++)
        values_check(&station->load, slot, worker->weights[slot], station->d[slot]);
}

static void drop(struct worker *worker)
{
    if (!worker->loaded)
        return;
    for (int slot = 0; slot < worker->station.load.depth; slot++) {
        worker->backend->release(worker->station.a[slot]);
        worker->backend->release(worker->station.d[slot]);
    }
    worker->backend->release(worker->station.b);
    worker->backend->close();
    worker->loaded = false;
}

static void station_fill(struct station *station, const struct backend *backend)
{
    const struct load *load = &station->load;
    for (int slot = 0; slot < load->depth; slot++) {
        station->a[slot] = backend->allocate(load_a_size(load));
        station->d[slot] = backend->allocate(load_d_size(load));
        values_fill_a(load, slot, station->a[slot]);
    }
    station->b = NULL;
    if (load->placement == ALL_ON_HOST) {
        station->b = backend->allocate(load_b_size(load));
        values_fill_b(load, 0, station->b);
    }
    if (backend->place)
        backend->place(station);
}

static void take_load(struct worker *worker, const char *fields)
{
    drop(worker);
    struct station *station = &worker->station;
    snprintf(worker->fields, sizeof worker->fields, "%s", fields);
    station->load = load_parse(worker->fields);
    worker->backend->open(&station->load);
    worker->loaded = true;
    station_fill(station, worker->backend);

    worker->submitted = worker->ended = 0;
    while (worker->ended < (uint64_t)load_weights(&station->load)) {
        for (int slot = 0; slot < station->load.depth; slot++)
            memset(station->d[slot], 0xff, load_d_size(&station->load));
        fill_slots(worker);
        drain_and_check(worker);
    }
}

/* The rate is taken between two ends of requests, so that it is right for long ones too. */
static void run(struct worker *worker, double start_us, double end_us)
{
    const double warm_us = start_us + WARM_UP_FRACTION * (end_us - start_us);
    const double early_us = start_us - now_us();
    if (early_us > 0)
        usleep((useconds_t)early_us);

    size_t count = 0;
    double first_us = start_us, last_us;
    do {
        fill_slots(worker);
        const int slot = wait_oldest(worker);
        last_us = now_us();
        if (last_us < warm_us)
            first_us = last_us;
        else
            worker->latencies_us[count++ % MOST_LATENCIES] = last_us - worker->submit_us[slot];
    } while (last_us < end_us);
    drain_and_check(worker);

    const size_t kept = count < MOST_LATENCIES ? count : MOST_LATENCIES;
    printf(" %g %g %g", (double)count / (last_us - first_us) * 1e6,
           quantile(worker->latencies_us, kept, 0.5), quantile(worker->latencies_us, kept, 0.99));
}

static void obey(struct worker *worker, char *line)
{
    if (strncmp(line, "load ", 5) == 0) {
        take_load(worker, line + 5);
    } else if (strncmp(line, "run ", 4) == 0 && worker->loaded) {
        const double start_us = strtod(line + 4, &line);
        run(worker, start_us, strtod(line, NULL));
    } else if (strcmp(line, "drop\n") == 0) {
        drop(worker);
    } else {
        die("a client cannot obey '%.40s'", line);
    }
}

void worker_serve(const struct backend *backend)
{
    static struct worker worker;
    static char line[LINE_BYTES];
    worker.backend = backend;
    while (fgets(line, sizeof line, stdin)) {
        fputs("ok", stdout); /* It counts only once the line has ended. */
        obey(&worker, line);
        putchar('\n');
        fflush(stdout);
    }
    drop(&worker);
}
