#include "tests/bench/sharing/pool.h"

#include <assert.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/common/sample.h"

enum {
    ANSWER_TIMEOUT_MS = 60000,
    START_DELAY_US = 2000 /* For every process to have read its command. */
};

void pool_grow(struct pool *pool, int count)
{
    assert(count <= POOL_MOST);
    while (pool->argv[0] && pool->started < count)
        pool->workers[pool->started++] = child_start(pool->argv);
}

/* All are signalled before any is waited for, since a CUDA context is slow to go. */
void pool_stop(struct pool *pool)
{
    for (int i = 0; i < pool->started; i++)
        kill(pool->workers[i].pid, SIGKILL);
    while (pool->started > 0)
        child_stop(&pool->workers[--pool->started], SIGKILL);
}

static bool hear_all(struct pool *pool, int first, int count, int timeout_ms, struct pace paces[])
{
    for (int i = 0; i < count; i++) {
        char answer[128], *rest = answer + 2;
        if (!child_hear(&pool->workers[first + i], answer, sizeof answer, timeout_ms) ||
            strncmp(answer, "ok", 2) != 0) {
            pool_stop(pool);
            return false;
        }
        if (!paces)
            continue;
        paces[i].rate = strtod(rest, &rest);
        paces[i].median_us = strtod(rest, &rest);
        paces[i].p99_us = strtod(rest, &rest);
    }
    return true;
}

bool pool_load(struct pool *pool, int first, int count, const struct load *load)
{
    pool_grow(pool, first + count);
    if (pool->started < first + count)
        return false;
    struct load own = *load;
    for (own.client = first; own.client < first + count; own.client++)
        load_send(&pool->workers[own.client], &own);
    return hear_all(pool, first, count, ANSWER_TIMEOUT_MS, NULL);
}

double pool_begin(struct pool *pool, int first, int count, double window_us)
{
    assert(first + count <= pool->started);
    const double start_us = now_us() + START_DELAY_US;
    for (int i = first; i < first + count; i++)
        child_say(&pool->workers[i], "run %.0f %.0f\n", start_us, start_us + window_us);
    return start_us + window_us;
}

bool pool_end(struct pool *pool, int first, int count, double end_us, struct pace paces[])
{
    const int left_ms = (int)fmax(0, (end_us - now_us()) / 1e3);
    return hear_all(pool, first, count, ANSWER_TIMEOUT_MS + left_ms, paces);
}

bool pool_run(struct pool *pool, int first, int count, double window_us, struct pace paces[])
{
    return pool->started >= first + count &&
           pool_end(pool, first, count, pool_begin(pool, first, count, window_us), paces);
}

bool pool_drop(struct pool *pool)
{
    for (int i = 0; i < pool->started; i++)
        child_say(&pool->workers[i], "drop\n");
    return hear_all(pool, 0, pool->started, ANSWER_TIMEOUT_MS, NULL);
}

struct pace pace_median(const struct pace paces[], int count)
{
    double rates[POOL_MOST], medians_us[POOL_MOST], p99s_us[POOL_MOST];
    assert(count <= POOL_MOST);
    for (int i = 0; i < count; i++) {
        rates[i] = paces[i].rate;
        medians_us[i] = paces[i].median_us;
        p99s_us[i] = paces[i].p99_us;
    }
    const size_t n = (size_t)count;
    return (struct pace){quantile(rates, n, 0.5), quantile(medians_us, n, 0.5),
                         quantile(p99s_us, n, 0.5)};
}

struct pace pace_combine(const struct pace paces[], int count)
{
    struct pace all = {.median_us = pace_median(paces, count).median_us};
    for (int i = 0; i < count; i++) {
        all.rate += paces[i].rate;
        all.p99_us = fmax(all.p99_us, paces[i].p99_us);
    }
    return all;
}
