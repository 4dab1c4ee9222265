#include "tests/fuzz/conversation.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "proto/wire/gemmd.pb-c.h"
#include "tests/unit/core/rig.h"

static struct rig rig;
static struct links links;
static struct link the_link;
static bool is_open;

static bool identify(void *context, const struct peer *peer, struct identity *identity)
{
    (void)context;
    (void)peer;
    *identity = (struct identity){.tenant = "a"};
    return true;
}

static char *format_stats(const struct stats *stats)
{
    (void)stats;
    return strdup("{}");
}

static bool send_message(struct link *link, const struct outgoing *outgoing, int fd,
                         uint64_t handle)
{
    static char payload[LIMIT_PAYLOAD_BYTES];
    (void)link;
    (void)fd;
    (void)handle;
    Gemmd__Wire__DaemonEnvelope *envelope =
        gemmd__wire__daemon_envelope__unpack(NULL, outgoing->envelope_bytes, outgoing->envelope);
    assert(envelope && envelope->n_replies == outgoing->reply_count);
    gemmd__wire__daemon_envelope__free_unpacked(envelope, NULL);
    for (size_t i = 0; i < outgoing->reply_count; i++)
        if (outgoing->replies[i].payload_bytes)
            memcpy(payload, outgoing->replies[i].payload, outgoing->replies[i].payload_bytes);
    return true;
}

static void destroy(struct link *link)
{
    (void)link;
    is_open = false;
}

/* Small limits keep each input quick, and make refusals common. */
static void start_core(void)
{
    struct error error;
    rig_init(&rig);
    rig.fake.skips_products = true;
    rig.settings.host_bytes = 6 << 20;
    rig.settings.defaults.quota_bytes[RESOURCE_DEVICE] = 6 << 20;
    rig_configure(&rig);
    if (links_init(&links, rig.core, &(struct server_hooks){NULL, identify, format_stats}, &error))
        abort();
}

struct link *conversation_begin(void)
{
    static const struct link_ops ops = {send_message, destroy};
    static const char hello[] = "\x1a\x07\x08\x01\x82\x01\x02\x08\x01"; /* Id 1, version 1. */
    if (!rig.core)
        start_core();
    rig.core->handle_serial = 0;
    link_init(&the_link, &ops, &links, &(struct peer){.kind = PEER_UID}, true);
    is_open = link_receive(&the_link, &(struct incoming){hello, NULL, sizeof hello - 1, 0});
    assert(is_open && the_link.session);
    memset(the_link.token, 0, sizeof the_link.token);
    return &the_link;
}

bool conversation_continue(uint32_t pause_ms)
{
    rig_advance(&rig, pause_ms * NS_PER_MS);
    if (pause_ms)
        rig_settle(&rig);
    links_flush(&links);
    return is_open;
}

void conversation_end(void)
{
    if (is_open)
        link_close(&the_link);
    rig_settle(&rig);
    catalog_fini(&rig.core->catalog);
    rig_settle(&rig);

    struct stats stats;
    if (!core_stats(rig.core, NULL, &stats))
        abort();
    free(stats.tenants);
    assert(core_is_idle(rig.core) && list_is_empty(&rig.core->closed));
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        assert(stats.total.used_bytes[resource] == 0);
    for (int kind = 0; kind < MEMORY_COUNT; kind++)
        assert(stats.devices[0].pool_used_bytes[kind] == 0);
}
