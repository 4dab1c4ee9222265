/* It starts in an order that fails early on what is cheap to find: keys, the state directory's
 * lock, devices, sockets, and only then the sets, which may take minutes. Nothing is served until
 * the loop runs. */
#include "daemon/service.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/config/identity.h"
#include "daemon/config/keys.h"
#include "daemon/config/values.h"
#include "daemon/core/sets/sets.h"
#include "daemon/io/tcp.h"
#include "daemon/report/metrics.h"
#include "daemon/report/report.h"
#include "daemon/start/devices.h"
#include "daemon/start/limits.h"
#include "daemon/start/listeners.h"
#include "daemon/start/preload.h"

struct service {
    const struct options *options;
    struct config *started; /* For the keys that are read only at the start. */
    struct config *config;  /* The same, or `reloaded`. */
    struct config reloaded;

    struct listeners listeners;
    struct store *store;
    struct devices devices;
    struct server *server;
    struct metrics *metrics;
    bool draining;

    uv_loop_t loop;
    uv_signal_t hangup, terminate, interrupt;
    uv_timer_t watchdog;
    uv_work_t first_work;
};

static bool identify(void *context, const struct peer *peer, struct identity *identity)
{
    const struct service *service = context;
    return identity_of_peer(service->config, peer, identity);
}

static enum status reload(struct service *service, struct error *error)
{
    struct config config;
    if (options_load_config(service->options, &config, error))
        return error->status;
    limits_fit(&config.settings);
    if (core_configure(server_core(service->server), &config.settings, error)) {
        config_fini(&config);
        return error->status;
    }
    preload_follow(server_core(service->server), &service->config->load, &config.load);
    config_fini(&service->reloaded);
    service->reloaded = config;
    service->config = &service->reloaded;

    log_set_level(config.log_level);
    config_warn_of_restart(service->started, &config);
    if (service->store)
        store_set_quota(service->store, config.state_bytes);
    server_reidentify(service->server);
    return STATUS_OK;
}

static void on_hangup(uv_signal_t *handle, int number)
{
    (void)number;
    struct service *service = handle->data;
    if (service->draining)
        return;
    systemd_notify_reloading();
    struct error error;
    if (reload(service, &error)) {
        log_error("the old config stays: %s", error.message);
        systemd_notify_ready("Serving with the old config; the new one has an error");
    } else {
        log_info("reloaded");
        systemd_notify_ready("Serving");
    }
}

/* A second signal means that the operator will not wait. */
static void on_stop(uv_signal_t *handle, int number)
{
    (void)number;
    struct service *service = handle->data;
    const uint32_t timeout_ms = service->draining ? 0 : service->config->drain_ms;
    service->draining = true;
    server_drain(service->server, timeout_ms);
    log_info("draining, for at most %g s", timeout_ms / 1000.0);
    systemd_notify_stopping("Draining");
}

static enum status open_server(struct service *service, struct error *error)
{
    struct config *config = service->config;
    struct device_options device_options = config->device_options;
    device_options.wake = server_wake;
    device_options.wake_context = &service->server;
    if (devices_open(&config->devices, &device_options, &service->devices, error))
        return error->status;

    const struct core_options options = {
        .settings = &config->settings,
        .devices = service->devices.items,
        .device_count = service->devices.count,
        .keeper = service->store ? store_keeper(service->store) : (struct keeper){0},
        .loader = preload_loader,
    };
    const struct server_hooks hooks = {service, identify, report_format, report_format_sessions};
    return server_create(&service->loop, &options, &hooks, &service->server, error);
}

static enum status open_metrics(struct service *service, const char *place, struct error *error)
{
    struct address address;
    int fd;
    if (address_parse(place, &address, error) || tcp_listen(&address, &fd, error))
        return failure(error, error->status, "cannot serve metrics on %s: %s", place,
                       error->message);
    char bound[TCP_NAME_BYTES];
    const bool is_known = tcp_name(fd, bound);
    if (metrics_create(&service->loop, server_core(service->server), fd, &service->metrics, error))
        return error->status;
    log_info("metrics on %s", is_known ? bound : place);
    return STATUS_OK;
}

static enum status start(struct service *service, struct error *error)
{
    struct config *config = service->config;
    limits_fit(&config->settings);
    if ((config->state_dir &&
         store_open(config->state_dir, config->state_bytes, &service->store, error)) ||
        open_server(service, error) ||
        listeners_open(&service->listeners, config, service->server, error) ||
        (config->metrics && open_metrics(service, config->metrics, error)))
        return error->status;
    return preload_sets(server_core(service->server), service->store, &config->load, error);
}

static void serve(struct service *service)
{
    /* Until here there was nothing to drain, and these signals simply ended the process. */
    uv_signal_start(&service->terminate, on_stop, SIGTERM);
    uv_signal_start(&service->interrupt, on_stop, SIGINT);
    systemd_start_watchdog(&service->watchdog);
    systemd_notify_ready("Serving");
    log_info("ready");

    /* A device or worker that is still busy would hold up the clean-up, and CUDA's exit handlers
     * too. The store is whole at any moment, so there is no need for either. */
    struct error error;
    if (server_run(service->server, &error)) {
        log_error("%s; exiting, so that a new process can take over", error.message);
        systemd_notify_stopping("A device was lost");
        _exit(EXIT_FAILURE);
    }
    if (server_ran_out_of_time(service->server)) {
        log_warning("stopped before all work had ended");
        _exit(EXIT_SUCCESS);
    }
    log_info("stopped");
}

static void do_nothing(uv_work_t *work)
{
    (void)work;
}

/* libuv makes its threads at the first work, and aborts if it cannot. That must not wait until
 * clients have taken the memory. */
static void start_workers(struct service *service)
{
    /* Four may wait for a set's files, four do the rest, and each set being written takes one. */
    char count[16];
    snprintf(count, sizeof count, "%d", 8 + SETS_WRITERS);
    setenv("UV_THREADPOOL_SIZE", count, false);
    uv_queue_work(&service->loop, &service->first_work, do_nothing, NULL);
}

static enum status open_loop(struct service *service, struct error *error)
{
    const int code = uv_loop_init(&service->loop);
    if (code != 0)
        return failure(error, STATUS_NO_MEMORY, "cannot make the loop: %s", uv_strerror(code));
    uv_signal_t *const signals[] = {&service->hangup, &service->terminate, &service->interrupt,
                                    NULL};
    for (uv_signal_t *const *handle = signals; *handle; handle++) {
        uv_signal_init(&service->loop, *handle);
        (*handle)->data = service;
    }
    uv_timer_init(&service->loop, &service->watchdog);
    start_workers(service);
    return STATUS_OK;
}

/* Closing a signal's handle brings back its default action, which must not spoil a clean exit. */
static void close_signal(uv_signal_t *handle, int number)
{
    uv_close((uv_handle_t *)handle, NULL);
    signal(number, SIG_IGN);
}

static void close_all(struct service *service)
{
    close_signal(&service->hangup, SIGHUP);
    close_signal(&service->terminate, SIGTERM);
    close_signal(&service->interrupt, SIGINT);
    uv_close((uv_handle_t *)&service->watchdog, NULL);
    metrics_destroy(service->metrics);
    if (service->server)
        server_destroy(service->server);
    devices_close(&service->devices);
    store_close(service->store);
    uv_run(&service->loop, UV_RUN_DEFAULT);
    uv_loop_close(&service->loop);
}

enum status service_run(const struct options *options, struct config *config, struct error *error)
{
    /* A closed peer or a file at its size limit is an error of one write, not of the process. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    struct service service = {.options = options, .started = config, .config = config};
    enum status status = listeners_init(&service.listeners, config, error);
    if (!status)
        status = open_loop(&service, error);
    if (!status) {
        /* A SIGHUP during the start waits for the loop. */
        uv_signal_start(&service.hangup, on_hangup, SIGHUP);
        status = start(&service, error);
        if (!status)
            serve(&service);
        close_all(&service);
    }
    listeners_fini(&service.listeners);
    config_fini(&service.reloaded);
    return status;
}
