#include "client/blas/offload/depot.h"

#include <dlfcn.h>
#include <libgen.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "client/blas/offload/workers.h"

static char courier_path[PATH_MAX];
static pthread_once_t prepared = PTHREAD_ONCE_INIT;
static pthread_key_t membership; /* Only for its destructor. */
static _Thread_local bool entered;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t process;
static void *module;
static const struct courier *courier; /* NULL while the module is a parent's. */
static int members;

void depot_init(void)
{
    Dl_info ours;
    char path[PATH_MAX];
    if (dladdr(courier_path, &ours) && realpath(ours.dli_fname, path))
        snprintf(courier_path, sizeof courier_path, "%s/" COURIER_FILE, dirname(path));
}

static void before_fork(void)
{
    pthread_mutex_lock(&lock);
}

static void after_fork(void)
{
    pthread_mutex_unlock(&lock);
}

static void enter_child(void)
{
    process = getpid();
    courier = NULL;
    members = 0;
    entered = false;
    after_fork();
}

static void end_thread(void *unused)
{
    (void)unused;
    depot_leave();
}

static void prepare(void)
{
    process = getpid();
    pthread_key_create(&membership, end_thread);
    pthread_atfork(before_fork, after_fork, enter_child);
}

/* Not on a worker: the caller may be a constructor, and so hold the loader's lock. */
static enum status load(struct error *error)
{
    if (courier)
        return STATUS_OK;
    if (module)
        dlclose(module);
    module = dlopen(courier_path, RTLD_NOW | RTLD_LOCAL);
    courier = module ? dlsym(module, "gemmd_blas_courier") : NULL;
    return courier ? STATUS_OK : failure(error, STATUS_NOT_FOUND, "%s", dlerror());
}

const struct courier *depot_enter(struct error *error)
{
    pthread_once(&prepared, prepare);
    if (process != getpid()) {
        error_format(error, STATUS_UNSUPPORTED, "this process was cloned, not forked");
        return NULL;
    }
    if (!entered) {
        pthread_mutex_lock(&lock);
        entered = members > 0 || (!load(error) && !workers_start(courier->close, error));
        members += entered;
        pthread_mutex_unlock(&lock);
        pthread_setspecific(membership, &entered);
    }
    return entered ? courier : NULL;
}

void depot_leave(void)
{
    if (!entered || process != getpid())
        return;
    entered = false;
    pthread_mutex_lock(&lock);
    if (--members == 0)
        workers_stop();
    pthread_mutex_unlock(&lock);
}
