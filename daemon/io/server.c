/* The loop. Each turn reads the transports, steps the core, and sends its replies. While there is
 * traffic, or a device has short work in flight, turns follow each other without sleeping. */
#include "daemon/io/server.h"

#include <errno.h>
#include <malloc.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>

#include "daemon/io/clock.h"
#include "daemon/io/endpoint.h"
#include "daemon/io/zmq/zap.h"
#include "daemon/system/capacity.h"
#include "daemon/system/log.h"

enum {
    /* Polling after the last message, when there are processors to spare. A worker's own code runs
     * for several 100 µs between two layers of a model, and a waking costs more than a product. */
    LINGER_NS = 1000000,
    EVENT_INTERVAL_NS = 20000, /* While polling, between system calls for libuv's events. */
    RETRY_INTERVAL_NS = 2000000,
    SPARE_PROCESSORS = 4,
    ZMQ_THREADS = 4,
    MALLOC_MAPPINGS = 2048,
    NOTABLE_PAUSE_NS = 1000000000,
};

struct server {
    uv_loop_t *loop;
    uv_async_t waker;
    uv_timer_t timer;
    struct clock clock;
    struct core *core;
    void *context;
    struct zap zap;
    struct links links;
    struct channels channels;
    struct list endpoints, failed_endpoints;
    bool has_spare_processors;
    uint64_t active_ns, events_ns, retry_ns;
    uint64_t paused_ns;    /* The clock's, at the last turn. */
    uint64_t drain_end_ns; /* NEVER until a drain. */
};

_Static_assert(sizeof(uv_work_t) <= sizeof(((struct work *)0)->host_data), "room for libuv");

static void run_work(uv_work_t *request)
{
    struct work *work = request->data;
    work->run(work);
}

static void finish_work(uv_work_t *request, int status)
{
    struct work *work = request->data;
    (void)status;
    work_finish(work);
}

static void defer(void *context, struct work *work)
{
    uv_work_t *request = (uv_work_t *)work->host_data;
    request->data = work;
    uv_queue_work(((struct server *)context)->loop, request, run_work, finish_work);
}

static uint64_t now_ns(void *context)
{
    return clock_read(&((struct server *)context)->clock, uv_hrtime());
}

static uint64_t paused_ns(void *context)
{
    return ((struct server *)context)->clock.paused_ns;
}

void server_wake(void *server_pointer)
{
    uv_async_send(&(*(struct server **)server_pointer)->waker);
}

static void on_timer(uv_timer_t *timer)
{
    uv_stop(timer->loop); /* Timers also run before the wait, which must then not block. */
}

static enum status start_zmq(struct server *server, struct error *error)
{
    /* libzmq starts its routing ids at rand(). A client that claimed the next would abort it. */
    unsigned seed;
    if (getrandom(&seed, sizeof seed, 0) != sizeof seed || !(server->context = zmq_ctx_new()))
        return failure(error, STATUS_NO_MEMORY, "cannot start ZeroMQ: %s", strerror(errno));
    zmq_ctx_set(server->context, ZMQ_IO_THREADS, server->has_spare_processors ? ZMQ_THREADS : 1);
    srand(seed);
    return zap_open(&server->zap, server->loop, server->context, &server->links.hooks, error);
}

static void tune_process(struct server *server)
{
    server->has_spare_processors = capacity_read("").processors >= SPARE_PROCESSORS;
    mallopt(M_MMAP_MAX, MALLOC_MAPPINGS); /* Regions count on the rest of the process's. */
    /* Or each chunk's buffer would be mapped, faulted in and unmapped again. */
    mallopt(M_MMAP_THRESHOLD, 2 * LIMIT_PAYLOAD_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * LIMIT_OUTPUT_WINDOW_BYTES);
}

enum status server_create(uv_loop_t *loop, const struct core_options *options,
                          const struct server_hooks *hooks, struct server **created,
                          struct error *error)
{
    struct server *server = calloc(1, sizeof *server);
    if (!server)
        return failure(error, STATUS_NO_MEMORY, "no memory for the server");
    const struct host_hooks host = {server, now_ns, defer, paused_ns};
    if (core_create(options, &host, &server->core, error)) {
        free(server);
        return error->status;
    }
    server->loop = loop;
    server->drain_end_ns = NEVER;
    uv_async_init(loop, &server->waker, NULL);
    uv_timer_init(loop, &server->timer);
    list_init(&server->endpoints);
    list_init(&server->failed_endpoints);
    channels_init(&server->channels, loop, &server->links);
    tune_process(server);
    if (links_init(&server->links, server->core, hooks, error) || start_zmq(server, error)) {
        server_destroy(server);
        return error->status;
    }
    *created = server;
    return STATUS_OK;
}

struct core *server_core(struct server *server)
{
    return server->core;
}

enum status server_listen(struct server *server, const struct listener *listener, char *bound,
                          size_t bound_size, struct error *error)
{
    struct endpoint *endpoint = calloc(1, sizeof *endpoint);
    if (!endpoint)
        return failure(error, STATUS_NO_MEMORY, "no memory to listen on %s", listener->endpoint);
    if (endpoint_open(endpoint, server->context, &server->channels, listener, error)) {
        endpoint_close(endpoint);
        list_append(&server->failed_endpoints, &endpoint->link);
        return failure(error, error->status, "cannot listen on %s: %s", listener->endpoint,
                       error->message);
    }
    list_append(&server->endpoints, &endpoint->link);
    router_describe(&endpoint->router, bound, bound_size);
    return STATUS_OK;
}

/* False when nothing came in. */
static bool read_transports(struct server *server, uint64_t now)
{
    const bool retry = now >= server->retry_ns;
    bool active = channels_poll(&server->channels, now);
    zap_poll(&server->zap);
    list_for_each(struct endpoint, endpoint, &server->endpoints, link) {
        active |= router_poll(&endpoint->router, now);
        if (retry && endpoint_is_held_up(endpoint)) {
            endpoint_retry(endpoint);
            server->retry_ns = now + RETRY_INTERVAL_NS;
        }
    }
    return active;
}

/* Whether no transport has anything to read. It brings the deadline forward to their retries. */
static bool may_sleep(struct server *server, uint64_t *deadline_ns)
{
    list_for_each(struct endpoint, endpoint, &server->endpoints, link) {
        if (endpoint->router.zsocket.marked)
            return false;
        if (endpoint_is_held_up(endpoint) && server->retry_ns < *deadline_ns)
            *deadline_ns = server->retry_ns;
    }
    return !server->zap.zsocket.marked && channels_sleep(&server->channels);
}

static void sleep_until(struct server *server, uint64_t deadline_ns)
{
    const uint64_t sleep_ns = clock_sleep(&server->clock, uv_hrtime(), deadline_ns);
    uv_update_time(server->loop);
    if (sleep_ns != NEVER)
        uv_timer_start(&server->timer, on_timer, howmany(sleep_ns, NS_PER_MS), 0);
    uv_run(server->loop, UV_RUN_ONCE);
    clock_wake(&server->clock, uv_hrtime());
    uv_timer_stop(&server->timer);
}

static bool is_over(const struct server *server, uint64_t now)
{
    const struct core *core = server->core;
    return core_failure(core) || now >= server->drain_end_ns ||
           (server->drain_end_ns != NEVER && core_is_idle(core) && core_has_delivered(core));
}

static void log_pause(struct server *server)
{
    const uint64_t pause_ns = server->clock.paused_ns - server->paused_ns;
    server->paused_ns += pause_ns;
    if (pause_ns >= NOTABLE_PAUSE_NS)
        log_warning("the daemon did not run for %.1f s, which counts towards no timeout",
                    1e-9 * (double)pause_ns);
}

/* False when the server has no more to do. */
static bool turn(struct server *server)
{
    const uint64_t now = now_ns(server);
    log_pause(server);
    if (now - server->events_ns >= EVENT_INTERVAL_NS) {
        server->events_ns = now;
        uv_run(server->loop, UV_RUN_NOWAIT);
    }
    bool active = read_transports(server, now);
    struct core_wait wait = core_step(server->core);
    active |= links_flush(&server->links);
    if (is_over(server, now))
        return false;

    if (active)
        server->active_ns = now;
    if (active || wait.poll ||
        (server->has_spare_processors && now - server->active_ns < LINGER_NS))
        return true;
    wait.deadline_ns = MIN(wait.deadline_ns, server->drain_end_ns);
    if (may_sleep(server, &wait.deadline_ns))
        sleep_until(server, wait.deadline_ns);
    return true;
}

/* Returns when the last replies have left, or have had their time to. */
static void hang_up(struct server *server)
{
    links_end(&server->links, "the daemon is shutting down");
    links_flush(&server->links);
    links_fini(&server->links);
    list_for_each(struct endpoint, endpoint, &server->endpoints, link)
        endpoint_close(endpoint);
    zsocket_close(&server->zap.zsocket);
    while (server->context && zmq_ctx_term(server->context) < 0 && errno == EINTR)
        continue;
    server->context = NULL;
}

enum status server_run(struct server *server, struct error *error)
{
    now_ns(server); /* The start may have been long, but it was no pause. */
    server->paused_ns = server->clock.paused_ns;
    while (turn(server))
        continue;
    hang_up(server);
    const struct error *lost = core_failure(server->core);
    return lost ? (*error = *lost).status : STATUS_OK;
}

void server_drain(struct server *server, uint32_t timeout_ms)
{
    const uint64_t end_ns = now_ns(server) + timeout_ms * NS_PER_MS;
    core_drain(server->core);
    if (end_ns < server->drain_end_ns)
        server->drain_end_ns = end_ns;
}

bool server_ran_out_of_time(struct server *server)
{
    return now_ns(server) >= server->drain_end_ns && !core_is_idle(server->core);
}

void server_reidentify(struct server *server)
{
    links_reidentify(&server->links);
}

void server_destroy(struct server *server)
{
    hang_up(server);
    for (core_step(server->core); !core_is_idle(server->core); core_step(server->core))
        sleep_until(server, now_ns(server) + NS_PER_MS);
    core_destroy(server->core);
    uv_close((uv_handle_t *)&server->waker, NULL);
    uv_close((uv_handle_t *)&server->timer, NULL);
    uv_run(server->loop, UV_RUN_NOWAIT);
    list_for_each(struct endpoint, endpoint, &server->endpoints, link)
        free(endpoint);
    list_for_each(struct endpoint, endpoint, &server->failed_endpoints, link)
        free(endpoint);
    free(server);
}
