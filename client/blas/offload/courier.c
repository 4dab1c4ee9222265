#include "client/blas/offload/courier.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "client/blas/offload/terms.h"
#include "proto/base/host.h"

enum {
    MAX_SPARES = 8,
    LEAST_TRAY_BYTES = 1 << 20,
    ROW_BYTES = 4096 /* Of a tensor, since one side cannot be longer than 2^31. */
};

static gemmd *connection;

/* Shared trays that no call is using. */
static pthread_mutex_t spare_lock = PTHREAD_MUTEX_INITIALIZER;
static struct trays spares[MAX_SPARES];
static int spare_count;

/* The linker sends libgemmd's calls here, so that the child of a fork gets neither its handlers
 * nor its shared memory. */
// NOLINTBEGIN(bugprone-reserved-identifier)
__typeof__(pthread_atfork) __wrap_pthread_atfork;
__typeof__(mmap) __wrap_mmap, __real_mmap;

int __wrap_pthread_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void))
{
    (void)before, (void)in_parent, (void)in_child;
    return 0;
}

void *__wrap_mmap(void *address, size_t size_bytes, int access, int flags, int file, off_t offset)
{
    void *data = __real_mmap(address, size_bytes, access, flags, file, offset);
    if (data != MAP_FAILED)
        madvise(data, size_bytes, MADV_DONTFORK);
    return data;
}
// NOLINTEND(bugprone-reserved-identifier)

static enum status explain(gemmd_status status, struct error *error)
{
    return status == GEMMD_OK ? STATUS_OK
                              : failure(error, (enum status)status, "%s", gemmd_error());
}

/* Those who waited in line while a try failed share its result, rather than each its timeout. */
static enum status find_connection(struct error *error)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct error last;
    static uint64_t last_ns;
    uint64_t start_ns = host_now_ns();
    pthread_mutex_lock(&lock);
    if (!connection && last_ns <= start_ns) {
        last.status = explain(gemmd_connect(NULL, &connection), &last);
        last_ns = host_now_ns();
    }
    *error = last;
    pthread_mutex_unlock(&lock);
    return error->status;
}

static enum status courier_find_reach(enum reach *reach, struct error *error)
{
    gemmd_info info = GEMMD_INFO_INIT;
    if (find_connection(error) || explain(gemmd_ping(connection, &info), error))
        return error->status;
    if (strcmp(info.device_name, "cpu") == 0)
        *reach = REACH_CPU;
    else
        *reach = info.shared_memory ? REACH_NEAR_GPU : REACH_FAR_GPU;
    return STATUS_OK;
}

/* All zero if there is none. */
static struct trays take_spare(void)
{
    pthread_mutex_lock(&spare_lock);
    const struct trays trays = spare_count > 0 ? spares[--spare_count] : (struct trays){0};
    pthread_mutex_unlock(&spare_lock);
    return trays;
}

static void keep_spare(struct trays trays)
{
    pthread_mutex_lock(&spare_lock);
    const bool has_room = spare_count < MAX_SPARES;
    if (has_room)
        spares[spare_count++] = trays;
    pthread_mutex_unlock(&spare_lock);
    if (!has_room)
        gemmd_free(connection, trays.data);
}

static void free_spares(void)
{
    for (void *data; (data = take_spare().data);)
        gemmd_free(connection, data);
}

/* A power of two, so that a program whose products grow makes few regions. */
static size_t count_tray_bytes(const struct cargo *cargo)
{
    const size_t longest_bytes = MAX(cargo->b.end, cargo->product.end - cargo->product.first);
    size_t size_bytes = LEAST_TRAY_BYTES;
    while (size_bytes < MIN(longest_bytes, (size_t)TRAYS * TRAY_BYTES))
        size_bytes *= 2;
    return size_bytes;
}

/* With no quota left for a region, plain memory is only slower. */
static enum status find_trays(size_t size_bytes, struct trays *trays, struct error *error)
{
    *trays = take_spare();
    if (trays->size_bytes >= size_bytes)
        return STATUS_OK;
    gemmd_free(connection, trays->data);
    void *shared;
    const bool is_shared = gemmd_alloc(connection, size_bytes, &shared) == GEMMD_OK;
    *trays = (struct trays){is_shared ? shared : calloc(1, size_bytes), size_bytes, is_shared};
    return trays->data ? STATUS_OK
                       : failure(error, STATUS_NO_MEMORY, "the program is out of memory");
}

static enum status courier_open(const struct cargo *cargo, struct berth *berth, struct error *error)
{
    *berth = (struct berth){0};
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = GEMMD_UINT8;
    array.rank = 2;
    array.shape = (const int64_t[]){(int64_t)howmany(cargo->product.end, ROW_BYTES), ROW_BYTES};
    if (find_connection(error) ||
        explain(gemmd_tensor_create(connection, &array, &berth->tensor), error))
        return error->status;
    return find_trays(count_tray_bytes(cargo), &berth->trays, error);
}

static enum status courier_write(const struct berth *berth, struct piece piece, struct error *error)
{
    return explain(gemmd_tensor_write(connection, berth->tensor, piece.span.first, piece.data,
                                      piece.span.end - piece.span.first, NULL),
                   error);
}

static enum status courier_multiply(const struct berth *berth, const struct cargo *cargo,
                                    struct error *error)
{
    gemmd_problem terms[MAX_TERMS];
    const size_t count = terms_write(cargo, berth->tensor, terms);
    return explain(gemmd_matmul(connection, terms, count, NULL), error);
}

static enum status courier_read(const struct berth *berth, struct piece piece, struct error *error)
{
    return explain(gemmd_tensor_read(connection, berth->tensor, piece.span.first, piece.data,
                                     piece.span.end - piece.span.first, NULL),
                   error);
}

static void courier_release(const struct berth *berth, enum status status)
{
    if (berth->tensor)
        gemmd_tensor_close(connection, berth->tensor);
    if (berth->trays.is_shared)
        keep_spare(berth->trays);
    else
        free(berth->trays.data);
    /* Regions do not outlast their session. */
    if (status == STATUS_DISCONNECTED || status == STATUS_DEVICE_LOST || status == STATUS_STALE)
        free_spares();
}

static void courier_close(void)
{
    free_spares();
    gemmd_close(connection);
    connection = NULL;
}

const struct courier gemmd_blas_courier = {
    .find_reach = courier_find_reach,
    .open = courier_open,
    .write = courier_write,
    .multiply = courier_multiply,
    .read = courier_read,
    .release = courier_release,
    .close = courier_close,
};
