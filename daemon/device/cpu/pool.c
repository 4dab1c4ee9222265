#include "daemon/device/cpu/pool.h"

#include <assert.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/device/cpu/block.h"
#include "daemon/device/cpu/passes.h"

/* A lane's launches. The oldest is being walked, one phase at a time. */
struct queue {
    struct launch launches[LANE_DEPTH];
    uint64_t submitted;
    _Atomic uint64_t ended;
    struct walk walk; /* Its stage is NULL when the lane is idle or struck. */
    struct chore next;
    bool has_next;
    int running;
};

struct worker {
    struct cpu_pool *pool;
    pthread_t thread;
    struct block_scratch *scratch;
};

struct cpu_pool {
    struct device_options options;
    pthread_mutex_t lock; /* Guards all below but the atomics. */
    pthread_cond_t has_chore;
    struct queue queues[LANE_COUNT];
    unsigned turn;
    uint64_t problem_launches; /* That have started. */
    bool broken, stopping;
    atomic_bool lost; /* Broken, and no chore is running any more. */
    int worker_count;
    struct worker workers[];
};

static void pool_wake_core(const struct cpu_pool *pool)
{
    if (pool->options.wake)
        pool->options.wake(pool->options.wake_context);
}

static bool pool_fault_strikes(struct cpu_pool *pool, const struct launch *launch)
{
    if (!launch_has_problems(launch) || pool->options.fault == DEVICE_FAULT_NONE)
        return false;
    if (pool->problem_launches < pool->options.fault_after) {
        pool->problem_launches++;
        return false;
    }
    pool->broken = pool->options.fault == DEVICE_FAULT_ERROR;
    return true;
}

/* Finds the lane's next chore, moving on to later phases, stages and launches once nothing is
 * running. */
static void queue_advance(struct cpu_pool *pool, struct queue *queue)
{
    while (!pool->broken && !queue->has_next && queue->ended < queue->submitted) {
        const struct launch *launch = &queue->launches[queue->ended % LANE_DEPTH];
        if (!queue->walk.stage) {
            if (pool_fault_strikes(pool, launch))
                return;
            queue->walk = (struct walk){.stage = launch->stages};
        }
        queue->has_next = walk_next(&queue->walk, &queue->next);
        if (queue->has_next || queue->running > 0)
            return;

        const enum phase phase = (queue->walk.phase + 1) % PHASE_COUNT;
        queue->walk = (struct walk){.stage = queue->walk.stage + (phase == 0), .phase = phase};
        if (queue->walk.stage == launch->stages + launch->stage_count) {
            queue->walk.stage = NULL;
            queue->ended++;
            pool_wake_core(pool);
        }
    }
}

static void pool_report_loss(struct cpu_pool *pool)
{
    if (!pool->broken || pool->lost)
        return;
    for (int lane = 0; lane < LANE_COUNT; lane++)
        if (pool->queues[lane].running > 0)
            return;
    pool->lost = true;
    pool_wake_core(pool);
}

static struct queue *pool_find_chore(struct cpu_pool *pool)
{
    for (unsigned i = 0; i < LANE_COUNT && !pool->broken; i++) {
        struct queue *queue = &pool->queues[(pool->turn + i) % LANE_COUNT];
        if (queue->has_next)
            return queue;
    }
    return NULL;
}

/* Called with the lock held, which it lets go while the chore runs. */
static void worker_run_chore(struct worker *worker, struct queue *queue)
{
    struct cpu_pool *pool = worker->pool;
    const struct chore chore = queue->next;
    queue->has_next = false;
    queue->running++;
    pool->turn++;
    queue_advance(pool, queue);

    /* Each thread that finds more to do wakes one other, so a lone chore wakes no crowd. */
    if (pool_find_chore(pool))
        pthread_cond_signal(&pool->has_chore);
    pthread_mutex_unlock(&pool->lock);
    if (chore.kind == CHORE_COPY)
        matrix_copy(&chore.copy.to, &chore.copy.from);
    else if (chore.kind == CHORE_PASS)
        cpu_pass_run(&chore.pass);
    else
        block_run(&chore.block, worker->scratch);
    pthread_mutex_lock(&pool->lock);

    queue->running--;
    queue_advance(pool, queue);
    pool_report_loss(pool);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    struct cpu_pool *pool = worker->pool;
    pthread_setname_np(pthread_self(), "gemmd-cpu");
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping) {
        struct queue *queue = pool_find_chore(pool);
        if (queue)
            worker_run_chore(worker, queue);
        else
            pthread_cond_wait(&pool->has_chore, &pool->lock);
    }
    pthread_mutex_unlock(&pool->lock);
    return NULL;
}

static enum status pool_add_worker(struct cpu_pool *pool, struct error *error)
{
    struct worker *worker = &pool->workers[pool->worker_count];
    worker->pool = pool;
    worker->scratch = aligned_alloc(alignof(struct block_scratch), sizeof *worker->scratch);
    if (!worker->scratch)
        return failure(error, STATUS_NO_MEMORY, "no memory for a thread of the cpu device");
    const int code = pthread_create(&worker->thread, NULL, worker_main, worker);
    if (code != 0) {
        free(worker->scratch);
        return failure(error, STATUS_NO_MEMORY, "cannot start thread %d of the cpu device: %s",
                       pool->worker_count + 1, strerror(code));
    }
    pool->worker_count++;
    return STATUS_OK;
}

enum status cpu_pool_create(const struct device_options *options, int thread_count,
                            struct cpu_pool **pool, struct error *error)
{
    struct cpu_pool *created = calloc(1, sizeof *created + thread_count * sizeof(struct worker));
    if (!created)
        return failure(error, STATUS_NO_MEMORY, "no memory for the cpu device");
    created->options = *options;
    pthread_mutex_init(&created->lock, NULL);
    pthread_cond_init(&created->has_chore, NULL);
    while (created->worker_count < thread_count) {
        const enum status status = pool_add_worker(created, error);
        if (status != STATUS_OK) {
            cpu_pool_destroy(created);
            return status;
        }
    }
    *pool = created;
    return STATUS_OK;
}

void cpu_pool_destroy(struct cpu_pool *pool)
{
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_cond_broadcast(&pool->has_chore);
    pthread_mutex_unlock(&pool->lock);
    for (int i = 0; i < pool->worker_count; i++) {
        pthread_join(pool->workers[i].thread, NULL);
        free(pool->workers[i].scratch);
    }
    pthread_cond_destroy(&pool->has_chore);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

void cpu_pool_submit(struct cpu_pool *pool, enum lane lane, const struct launch *launch)
{
    struct queue *queue = &pool->queues[lane];
    pthread_mutex_lock(&pool->lock);
    assert(queue->submitted - queue->ended < LANE_DEPTH);
    queue->launches[queue->submitted++ % LANE_DEPTH] = *launch;
    queue_advance(pool, queue);
    pool_report_loss(pool);
    const bool has_chore = queue->has_next;
    pthread_mutex_unlock(&pool->lock);
    if (has_chore)
        pthread_cond_signal(&pool->has_chore);
}

enum status cpu_pool_poll(struct cpu_pool *pool, enum lane lane, uint64_t *ended,
                          struct error *error)
{
    *ended = pool->queues[lane].ended;
    if (pool->lost)
        return failure(error, STATUS_DEVICE_LOST, "the cpu device failed, as inject_fault asked");
    return STATUS_OK;
}
