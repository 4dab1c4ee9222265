#include "tests/bench/kernels/race.h"

#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/bench/common/process.h"
#include "tests/bench/common/sample.h"
#include "tests/bench/kernels/probe.h"

enum {
    HANG_SECONDS = 3,
    WARM_UP_ROUNDS = 2,
    MOST_CALLS = 128,  /* The driver queues about a thousand launches. */
    SLOW_MULTIPLE = 4, /* A much slower contender gets fewer calls, not a far longer window. */
    HOLD_MARGIN_US = 300
};

struct race race_open(const struct race_options *options, struct workload *workload)
{
    struct race race = {.options = *options, .workload = workload};
    GPU(cudaEventCreate(&race.start));
    GPU(cudaEventCreate(&race.stop));
    GPU(cudaMallocHost((void **)&race.released, sizeof *race.released));
    *race.released = 0;
    return race;
}

void race_watch(bool on)
{
    alarm(on ? HANG_SECONDS : 0);
}

/* The hold has a timeout because a call may wait for the device, when its queue is full. */
static struct lap run_window(struct race *race, const struct contender *contender,
                             struct window window)
{
    if (contender->run_window)
        return contender->run_window(contender, window);

    cudaStream_t stream = race->workload->stream;
    const uint32_t ticket = *race->released + 1;
    race_watch(true);
    probe_hold(stream, race->released, ticket, window.hold_us);
    GPU(cudaEventRecord(race->start, stream));
    const double start_us = now_us();
    for (int i = 0; i < window.calls; i++)
        contender->enqueue(contender, workload_next_set(race->workload));
    const double host_us = now_us() - start_us;
    GPU(cudaEventRecord(race->stop, stream));
    *race->released = ticket;

    float device_ms;
    GPU(cudaEventSynchronize(race->stop));
    GPU(cudaEventElapsedTime(&device_ms, race->start, race->stop));
    race_watch(false);
    return (struct lap){device_ms * 1e3 / window.calls, host_us / window.calls};
}

/* From the better of a few lone calls. */
static struct lap estimate(struct race *race, const struct contender *contender)
{
    struct lap best = {INFINITY, INFINITY};
    for (int i = 0; i < WARM_UP_ROUNDS; i++) {
        const struct lap lap = run_window(race, contender, (struct window){1, HOLD_MARGIN_US});
        best = (struct lap){fmin(best.device_us, lap.device_us), fmin(best.host_us, lap.host_us)};
    }
    return best;
}

static void plan_windows(struct race *race, const struct contender *contenders, size_t count,
                         struct window windows[])
{
    const double window_us = race->options.window_us;
    double calls = MOST_CALLS;
    for (size_t i = 0; i < count; i++) {
        const struct lap lap = estimate(race, &contenders[i]);
        if (i == 0)
            calls = fmin(calls, ceil(window_us / lap.device_us));
        const double own = fmax(1, fmin(calls, ceil(SLOW_MULTIPLE * window_us / lap.device_us)));
        const double hold_us = HOLD_MARGIN_US + 1.5 * own * lap.host_us;
        windows[i] = (struct window){(int)own, race->options.hold ? hold_us : 0};
    }
}

/* Every other round runs backwards, so that a drifting clock favours nobody. */
void race_run(struct race *race, struct contender *contenders, size_t count)
{
    const size_t rounds = (size_t)race->options.rounds;
    struct window *windows = allocate(count, sizeof *windows);
    double *device_us = allocate(count * rounds, sizeof *device_us);
    double *host_us = allocate(count * rounds, sizeof *host_us);
    plan_windows(race, contenders, count, windows);

    for (size_t round = 0; round < WARM_UP_ROUNDS + rounds; round++) {
        for (size_t turn = 0; turn < count; turn++) {
            const size_t i = round % 2 ? count - 1 - turn : turn;
            const struct lap lap = run_window(race, &contenders[i], windows[i]);
            if (round < WARM_UP_ROUNDS)
                continue;
            device_us[i * rounds + round - WARM_UP_ROUNDS] = lap.device_us;
            host_us[i * rounds + round - WARM_UP_ROUNDS] = lap.host_us;
        }
    }
    for (size_t i = 0; i < count; i++) {
        double *times = device_us + i * rounds;
        const double median = quantile(times, rounds, 0.5);
        contenders[i].lap = (struct lap){median, quantile(host_us + i * rounds, rounds, 0.5)};
        contenders[i].least_us = quantile(times, rounds, 0);
        contenders[i].most_us = quantile(times, rounds, 1);
    }
    free(host_us);
    free(device_us);
    free(windows);
}
