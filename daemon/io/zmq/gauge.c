#include "daemon/io/zmq/gauge.h"

#include "daemon/core/session/session.h"

enum {
    INTERVAL_NS = 200000000,
    READINGS_PER_TURN = 16
};

void gauge_init(struct gauge *gauge, struct link *link)
{
    *gauge = (struct gauge){.link = link};
    list_init(&gauge->in_gauges);
}

void gauge_fini(struct gauge *gauge)
{
    list_remove(&gauge->in_gauges);
}

void gauge_start(struct gauge *gauge, struct list *gauges, int socket)
{
    gauge->socket = socket;
    list_append(gauges->next, &gauge->in_gauges);
}

/* Whole messages speak for themselves. Pings and Probes must not hide a stall, so bytes count only
 * when they complete no message, or when more are waiting behind them. */
static void read_one(struct gauge *gauge)
{
    struct session *session = gauge->link->session;
    const struct traffic now = traffic_read(gauge->socket);
    const bool is_arriving = now.received_bytes > gauge->last.received_bytes && !gauge->had_message;
    const bool is_leaving =
        now.delivered_bytes > gauge->last.delivered_bytes && gauge->last.is_backed_up;
    gauge->last = now;
    gauge->had_message = false;
    if (session && (is_arriving || is_leaving))
        session_hear_traffic(session);
    if (session && is_arriving) /* The client's own Ping waits behind that message. */
        session_probe(session);
}

bool gauges_read(struct list *gauges, uint64_t now_ns)
{
    for (int i = 0; i < READINGS_PER_TURN; i++) {
        struct gauge *gauge = list_first(gauges, struct gauge, in_gauges);
        if (!gauge || gauge->due_ns > now_ns)
            return false;
        read_one(gauge);
        gauge->due_ns = now_ns + INTERVAL_NS;
        list_remove(&gauge->in_gauges);
        list_append(gauges, &gauge->in_gauges);
    }
    return true;
}
