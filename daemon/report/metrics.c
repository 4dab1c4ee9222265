/* libmicrohttpd has no thread here. The loop watches its epoll descriptor and its next timeout. */
#include "daemon/report/metrics.h"

#include <microhttpd.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/report/metrics_page.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"
#define PROMETHEUS_TEXT "text/plain; version=0.0.4; charset=utf-8"

enum {
    CONNECTION_LIMIT = 64,
    IDLE_TIMEOUT_S = 5
};

struct metrics {
    const struct core *core;
    struct MHD_Daemon *http;
    uv_poll_t poll;
    uv_timer_t timer;
};

static enum MHD_Result reply(struct MHD_Connection *connection, unsigned code, const char *type,
                             const char *body)
{
    struct MHD_Response *response =
        MHD_create_response_from_buffer(strlen(body), (void *)body, MHD_RESPMEM_MUST_COPY);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE, type);
    if (code == MHD_HTTP_METHOD_NOT_ALLOWED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
    const enum MHD_Result result = MHD_queue_response(connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result reply_health(struct MHD_Connection *connection, const struct stats *stats)
{
    return stats->draining
               ? reply(connection, MHD_HTTP_SERVICE_UNAVAILABLE, PLAIN_TEXT, "draining\n")
               : reply(connection, MHD_HTTP_OK, PLAIN_TEXT, "ok\n");
}

static enum MHD_Result reply_metrics(struct MHD_Connection *connection, const struct stats *stats)
{
    char *page = metrics_page_format(stats);
    const enum MHD_Result result =
        page ? reply(connection, MHD_HTTP_OK, PROMETHEUS_TEXT, page) : MHD_NO;
    free(page);
    return result;
}

/* It answers as soon as the headers are in, so no body is read and the connection then closes. */
static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
                                  const char *method, const char *version, const char *upload,
                                  size_t *upload_size, void **state)
{
    (void)version, (void)upload, (void)upload_size, (void)state;
    const struct metrics *metrics = context;
    const bool is_health = strcmp(url, "/health") == 0;
    if (!is_health && strcmp(url, "/metrics") != 0)
        return reply(connection, MHD_HTTP_NOT_FOUND, PLAIN_TEXT, "try /metrics or /health\n");
    if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
        return reply(connection, MHD_HTTP_METHOD_NOT_ALLOWED, PLAIN_TEXT, "try GET\n");

    struct stats stats;
    if (!core_stats(metrics->core, &(struct identity){.admin = true}, &stats))
        return MHD_NO;
    const enum MHD_Result result = (is_health ? reply_health : reply_metrics)(connection, &stats);
    free(stats.tenants);
    return result;
}

static void on_timeout(uv_timer_t *timer);

static unsigned connection_count(struct MHD_Daemon *http)
{
    return MHD_get_daemon_info(http, MHD_DAEMON_INFO_CURRENT_CONNECTIONS)->num_connections;
}

static void run_http(struct metrics *metrics)
{
    /* At its limit of connections it stops watching for more, and starts again only in the run
     * after the one that closed some. Nothing else would prompt that run. */
    unsigned before;
    do {
        before = connection_count(metrics->http);
        MHD_run(metrics->http);
    } while (connection_count(metrics->http) < before);

    MHD_UNSIGNED_LONG_LONG timeout_ms;
    if (MHD_get_timeout(metrics->http, &timeout_ms) == MHD_YES)
        uv_timer_start(&metrics->timer, on_timeout, timeout_ms + 1, 0);
    else
        uv_timer_stop(&metrics->timer);
}

static void on_timeout(uv_timer_t *timer)
{
    run_http(timer->data);
}

static void on_readable(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    run_http(poll->data);
}

static struct MHD_Daemon *start_http(struct metrics *metrics, int fd)
{
    return MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, metrics,
                            MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
                            (unsigned)CONNECTION_LIMIT, MHD_OPTION_CONNECTION_TIMEOUT,
                            (unsigned)IDLE_TIMEOUT_S, MHD_OPTION_END);
}

enum status metrics_create(uv_loop_t *loop, const struct core *core, int fd,
                           struct metrics **created, struct error *error)
{
    struct metrics *metrics = calloc(1, sizeof *metrics);
    if (!metrics) {
        close(fd);
        return failure(error, STATUS_NO_MEMORY, "no memory for the metrics page");
    }
    metrics->core = core;
    metrics->http = start_http(metrics, fd);
    const union MHD_DaemonInfo *info =
        metrics->http ? MHD_get_daemon_info(metrics->http, MHD_DAEMON_INFO_EPOLL_FD) : NULL;
    if (!info || uv_poll_init(loop, &metrics->poll, info->epoll_fd) != 0) {
        MHD_stop_daemon(metrics->http);
        free(metrics);
        return failure(error, STATUS_NO_MEMORY, "libmicrohttpd did not start");
    }
    uv_timer_init(loop, &metrics->timer);
    metrics->poll.data = metrics->timer.data = metrics;
    uv_poll_start(&metrics->poll, UV_READABLE, on_readable);
    *created = metrics;
    return STATUS_OK;
}

static void on_timer_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void on_poll_closed(uv_handle_t *poll)
{
    struct metrics *metrics = poll->data;
    uv_close((uv_handle_t *)&metrics->timer, on_timer_closed);
}

void metrics_destroy(struct metrics *metrics)
{
    if (!metrics)
        return;
    uv_timer_stop(&metrics->timer);
    uv_close((uv_handle_t *)&metrics->poll, on_poll_closed);
    MHD_stop_daemon(metrics->http);
}
