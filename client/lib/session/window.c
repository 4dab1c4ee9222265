/* An id is a serial number times the slots, plus the request's slot. */
#include "client/lib/session/window.h"

/* Room that is kept back, so that a busy daemon can always be asked for a sign of life. */
enum {
    PING_REQUESTS = 4,
    PING_ENVELOPE_BYTES = 1024
};

void window_init(struct window *window)
{
    *window = (struct window){0};
    for (int slot = 0; slot < LIMIT_OPEN_REQUESTS; slot++)
        window->free_slots[slot] = (uint16_t)slot;
}

void window_fini(struct window *window, const struct error *reason)
{
    for (int slot = 0; slot < LIMIT_OPEN_REQUESTS; slot++)
        if (window->slots[slot])
            request_end(window->slots[slot], reason);
}

bool window_has_room(const struct window *window, const struct request *request,
                     uint64_t eager_bytes)
{
    const bool is_own_ping =
        request->message.body_case == GEMMD__WIRE__REQUEST__BODY_PING && !request->call;
    const size_t kept_requests = is_own_ping ? 0 : PING_REQUESTS;
    const size_t kept_bytes = is_own_ping ? 0 : PING_ENVELOPE_BYTES;
    return window->open_count + kept_requests < LIMIT_OPEN_REQUESTS &&
           window->envelope_bytes + request->envelope_bytes + kept_bytes <=
               LIMIT_OPEN_ENVELOPE_BYTES &&
           window->eager_bytes + eager_bytes <= LIMIT_EAGER_WINDOW_BYTES;
}

void window_open(struct window *window, struct request *request)
{
    const uint16_t slot = window->free_slots[window->open_count++];
    window->slots[slot] = request;
    request->message.id = ++window->serial * LIMIT_OPEN_REQUESTS + slot;
    window->envelope_bytes += request->envelope_bytes;
    window->eager_bytes += request->eager ? request->streams.input_bytes : 0;
}

void window_close(struct window *window, const struct request *request)
{
    const uint16_t slot = request->message.id % LIMIT_OPEN_REQUESTS;
    window->slots[slot] = NULL;
    window->free_slots[--window->open_count] = slot;
    window->envelope_bytes -= request->envelope_bytes;
    window->eager_bytes -= request->eager ? request->streams.input_bytes : 0;
}

struct request *window_find(const struct window *window, uint64_t id)
{
    struct request *request = window->slots[id % LIMIT_OPEN_REQUESTS];
    return request && request->message.id == id ? request : NULL;
}

uint64_t window_last_id(const struct window *window)
{
    return (window->serial + 1) * LIMIT_OPEN_REQUESTS;
}
