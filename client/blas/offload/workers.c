/* The first worker makes the table. The others are started by workers, and so inherit it. */
#include "client/blas/offload/workers.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum {
    MAX_WORKERS = 32
};

static struct pool {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct list errands;
    pthread_t threads[MAX_WORKERS];
    int count, idle;
    bool stopping;
    void (*finish)(void);
} pool;

struct founding {
    struct errand errand;
    int number; /* An errno, or 0. */
};

static void *work(void *unused);

/* With the lock held. One worker always stands by, if it can be had. */
static void run_errand(struct errand *errand)
{
    list_remove(&errand->node);
    if (--pool.idle == 0 && pool.count < MAX_WORKERS && !pool.stopping &&
        pthread_create(&pool.threads[pool.count], NULL, work, NULL) == 0) {
        pool.count++;
        pool.idle++;
    }
    pthread_mutex_unlock(&pool.lock);
    errand->run(errand);
    pthread_mutex_lock(&pool.lock);
    pool.idle++;
    sem_post(&errand->done);
}

static void *work(void *unused)
{
    pthread_mutex_lock(&pool.lock);
    while (!pool.stopping || !list_is_empty(&pool.errands)) {
        struct errand *errand = list_first(&pool.errands, struct errand, node);
        if (errand)
            run_errand(errand);
        else
            pthread_cond_wait(&pool.changed, &pool.lock);
    }
    pthread_mutex_unlock(&pool.lock);
    return unused;
}

/* Containers refuse unshare, and Linux has had close_range since 5.9. */
static int make_own_table(void)
{
    if (close_range(0, ~0U, CLOSE_RANGE_UNSHARE) != 0) {
        if (unshare(CLONE_FILES) != 0)
            return errno;
        closefrom(0);
    }
    /* What a library prints must not go down a socket that happens to have the number 2. */
    for (int standard = 0; standard <= STDERR_FILENO; standard++)
        if (open("/", O_PATH) < 0)
            return errno;
    return 0;
}

static void *found_and_work(void *argument)
{
    struct founding *founding = argument;
    pthread_setname_np(pthread_self(), "gemmd_blas");
    int number = founding->number = make_own_table();
    sem_post(&founding->errand.done);
    if (number)
        return NULL;
    work(NULL);
    for (int i = 1; i < pool.count; i++)
        pthread_join(pool.threads[i], NULL);
    pool.finish();
    return NULL;
}

enum status workers_start(void (*finish)(void), struct error *error)
{
    pool = (struct pool){.lock = PTHREAD_MUTEX_INITIALIZER,
                         .changed = PTHREAD_COND_INITIALIZER,
                         .count = 1,
                         .idle = 1,
                         .finish = finish};
    list_init(&pool.errands);
    struct founding founding;
    sem_init(&founding.errand.done, 0, 0);

    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int number = pthread_create(&pool.threads[0], NULL, found_and_work, &founding);
    if (!number) {
        workers_wait(&founding.errand);
        if ((number = founding.number))
            workers_stop();
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (number)
        return failure(error, STATUS_NO_MEMORY,
                       "cannot start a thread with descriptors of its own: %s", strerror(number));
    return STATUS_OK;
}

void workers_stop(void)
{
    pthread_mutex_lock(&pool.lock);
    pool.stopping = true;
    pthread_cond_broadcast(&pool.changed);
    pthread_mutex_unlock(&pool.lock);
    pthread_join(pool.threads[0], NULL);
}

void workers_send(struct errand *errand)
{
    sem_init(&errand->done, 0, 0);
    pthread_mutex_lock(&pool.lock);
    list_append(&pool.errands, &errand->node);
    pthread_mutex_unlock(&pool.lock);
    pthread_cond_signal(&pool.changed);
}

void workers_wait(struct errand *errand)
{
    TEMP_FAILURE_RETRY(sem_wait(&errand->done));
    sem_destroy(&errand->done);
}

bool workers_withdraw(struct errand *errand)
{
    pthread_mutex_lock(&pool.lock);
    const bool is_waiting = list_is_linked(&errand->node);
    list_remove(&errand->node);
    pthread_mutex_unlock(&pool.lock);
    if (is_waiting)
        sem_destroy(&errand->done);
    return is_waiting;
}
