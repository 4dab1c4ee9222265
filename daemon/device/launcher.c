#include "daemon/device/launcher.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "proto/base/host.h"

/* A launch can be seen to end just before the thread has counted it as started: one more for each.
 */
enum {
    QUEUE_LENGTH = LANE_COUNT * (LANE_DEPTH + 1)
};

struct launcher {
    launcher_start start;
    void *context;
    uint64_t linger_ns, submitted_ns;
    pthread_t thread;

    pthread_mutex_t lock; /* For `awake` and `stopping`, and for adding to the queue. */
    pthread_cond_t wake;
    bool awake, stopping;

    struct {
        enum lane lane;
        const struct launch *launch;
    } queue[QUEUE_LENGTH];
    _Atomic uint64_t queued, started;
    atomic_bool failed;
    struct error failure;
};

static void start(struct launcher *launcher, enum lane lane, const struct launch *launch)
{
    if (!launcher->failed && launcher->start(launcher->context, lane, launch, &launcher->failure))
        launcher->failed = true;
}

static void serve_until_quiet(struct launcher *launcher)
{
    for (uint64_t end_ns = host_now_ns() + launcher->linger_ns; host_now_ns() < end_ns;) {
        const uint64_t next = launcher->started;
        if (next == launcher->queued) {
            host_relax();
            continue;
        }
        start(launcher, launcher->queue[next % QUEUE_LENGTH].lane,
              launcher->queue[next % QUEUE_LENGTH].launch);
        launcher->started = next + 1;
        end_ns = host_now_ns() + launcher->linger_ns;
    }
}

static void *run(void *argument)
{
    struct launcher *launcher = argument;
    pthread_mutex_lock(&launcher->lock);
    while (!launcher->stopping) {
        if (!launcher->awake) {
            pthread_cond_wait(&launcher->wake, &launcher->lock);
            continue;
        }
        pthread_mutex_unlock(&launcher->lock);
        serve_until_quiet(launcher);
        pthread_mutex_lock(&launcher->lock);
        launcher->awake = launcher->started != launcher->queued;
    }
    pthread_mutex_unlock(&launcher->lock);
    return NULL;
}

struct launcher *launcher_create(launcher_start start_launch, void *context, uint64_t linger_ns)
{
    struct launcher *launcher = malloc(sizeof *launcher);
    if (!launcher)
        return NULL;
    *launcher = (struct launcher){.start = start_launch,
                                  .context = context,
                                  .linger_ns = linger_ns,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .wake = PTHREAD_COND_INITIALIZER};
    if (pthread_create(&launcher->thread, NULL, run, launcher) == 0)
        return launcher;
    free(launcher);
    return NULL;
}

static void raise_flag(struct launcher *launcher, bool *flag)
{
    pthread_mutex_lock(&launcher->lock);
    *flag = true;
    pthread_cond_signal(&launcher->wake);
    pthread_mutex_unlock(&launcher->lock);
}

void launcher_destroy(struct launcher *launcher)
{
    if (!launcher)
        return;
    launcher_settle(launcher);
    raise_flag(launcher, &launcher->stopping);
    pthread_join(launcher->thread, NULL);
    free(launcher);
}

static bool hand_over(struct launcher *launcher, enum lane lane, const struct launch *launch)
{
    pthread_mutex_lock(&launcher->lock);
    const bool awake = launcher->awake;
    if (awake) {
        launcher->queue[launcher->queued % QUEUE_LENGTH].lane = lane;
        launcher->queue[launcher->queued % QUEUE_LENGTH].launch = launch;
        launcher->queued++;
    }
    pthread_mutex_unlock(&launcher->lock);
    return awake;
}

void launcher_submit(struct launcher *launcher, enum lane lane, const struct launch *launch)
{
    const uint64_t before_ns = launcher->submitted_ns;
    launcher->submitted_ns = host_now_ns();
    if (hand_over(launcher, lane, launch))
        return;
    start(launcher, lane, launch);
    if (launcher->submitted_ns - before_ns < launcher->linger_ns)
        raise_flag(launcher, &launcher->awake);
}

void launcher_settle(struct launcher *launcher)
{
    while (launcher->started != launcher->queued)
        sched_yield();
}

const struct error *launcher_failure(const struct launcher *launcher)
{
    return launcher->failed ? &launcher->failure : NULL;
}
