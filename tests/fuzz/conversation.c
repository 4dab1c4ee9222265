#include "tests/fuzz/conversation.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/content/digest.h"
#include "daemon/core/state.h"
#include "proto/wire/record.h"
#include "tests/unit/core/rig.h"

static struct rig rig;
static struct links links;
static struct link the_link;
static bool is_open, is_admin;

static bool identify(void *context, const struct peer *peer, struct identity *identity)
{
    (void)context;
    (void)peer;
    *identity = (struct identity){.tenant = "a", .admin = is_admin};
    return true;
}

static char *format_sessions(const struct session_stats *sessions, size_t count)
{
    (void)sessions, (void)count;
    return strdup("[]");
}

static char *format_stats(const struct stats *stats)
{
    (void)stats;
    return strdup("{}");
}

/* No file is opened. /model stands for a checkpoint of two matrices, and nothing else exists. */
static enum status read_checkpoint(const char *path, uint64_t most_bytes, struct content **content,
                                   struct error *error)
{
    const struct shape shape = {ELEMENT_F32, 2, {16, 16}};
    if (strcmp(path, "/model") != 0)
        return failure(error, STATUS_NOT_FOUND, "there is no such file");
    struct content *made = content_create(&(struct checkpoint){.most_bytes = most_bytes});
    assert(made);
    struct checkpoint *index = &made->index;
    if (checkpoint_add(index, "a", 1, &shape, error) ||
        checkpoint_add(index, "b", 1, &shape, error) || checkpoint_finish(index, error) ||
        checkpoint_map(index, error) || content_place_in_memory(made, error) ||
        digest_content(made, NULL, error)) {
        content_drop(made);
        return error->status;
    }
    *content = made;
    return STATUS_OK;
}

static void report_load(const char *full_name, const char *path, const struct error *outcome)
{
    (void)full_name, (void)path, (void)outcome;
}

static void expect_success(const Gemmd__Wire__Reply *reply)
{
    if (reply->body_case != GEMMD__WIRE__REPLY__BODY_RESULT || !reply->result->status)
        return;
    fprintf(stderr, "request %d failed: %s\n", (int)reply->id, reply->result->message);
    abort();
}

static size_t count_replies(const struct link *link, const struct outgoing *outgoing)
{
    const size_t size_bytes = outgoing->envelope_bytes;
    if (link->has_records &&
        record_marks(&(struct incoming){outgoing->envelope, NULL, size_bytes, 0}))
        return (size_bytes - sizeof(struct record_head)) / sizeof(struct record_result);
    Gemmd__Wire__DaemonEnvelope *envelope =
        gemmd__wire__daemon_envelope__unpack(NULL, size_bytes, outgoing->envelope);
    assert(envelope);
    const size_t count = envelope->n_replies;
    const bool is_strict = getenv("GEMMD_FUZZ_STRICT");
    for (size_t i = 0; is_strict && i < count; i++)
        expect_success(envelope->replies[i]);
    gemmd__wire__daemon_envelope__free_unpacked(envelope, NULL);
    return count;
}

static bool send_message(struct link *link, const struct outgoing *outgoing, int fd,
                         uint64_t handle)
{
    static char payload[LIMIT_PAYLOAD_BYTES];
    (void)fd;
    (void)handle;
    if (count_replies(link, outgoing) != outgoing->reply_count)
        abort();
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
    rig.core->sets.loader = (struct loader){read_checkpoint, report_load};
    if (links_init(&links, rig.core,
                   &(struct server_hooks){NULL, identify, format_stats, format_sessions}, &error))
        abort();
}

struct link *conversation_begin(bool as_operator)
{
    static const struct link_ops ops = {send_message, destroy};
    static const char hello[] = "\x1a\x07\x08\x01\x82\x01\x02\x08\x01"; /* Id 1, version 1. */
    if (!rig.core)
        start_core();
    rig.core->sessions.handle_serial = 0;
    is_admin = as_operator;
    link_init(&the_link, &ops, &links, &(struct peer){.kind = PEER_UID}, true);
    is_open = link_receive(&the_link, &(struct incoming){hello, NULL, sizeof hello - 1, 0});
    assert(is_open && the_link.session);
    the_link.session->takes_pages = as_operator;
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
    catalog_fini(&rig.core->sets.catalog);
    rig_settle(&rig);

    struct stats stats;
    if (!core_stats(rig.core, NULL, &stats))
        abort();
    free(stats.tenants);
    assert(core_is_idle(rig.core) && list_is_empty(&rig.core->sessions.closed));
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        assert(stats.total.used_bytes[resource] == 0);
    for (int kind = 0; kind < MEMORY_COUNT; kind++)
        assert(stats.devices[0].pool_used_bytes[kind] == 0);
}
