/* Links and the encoder on the rig's core, with a transport that only counts. */
#include <stdlib.h>
#include <string.h>

#include "daemon/io/link/link.h"
#include "tests/unit/core/caller.h"

static struct links links;

static struct client {
    struct link link;
    size_t reply_count;
    bool has_no_room_for_payloads;
    struct error last_error;
} greedy, modest;

static char *format_stats(const struct stats *stats)
{
    (void)stats;
    return strdup("{}");
}

static bool count_replies(struct link *link, const struct outgoing *outgoing, int fd,
                          uint64_t handle)
{
    (void)fd;
    (void)handle;
    struct client *client = container_of(link, struct client, link);
    if (outgoing->payload_bytes && client->has_no_room_for_payloads)
        return link_lack_memory(link);
    client->reply_count += outgoing->reply_count;
    if (outgoing->replies[0].error)
        client->last_error = *outgoing->replies[0].error;
    return true;
}

static void keep(struct link *link)
{
    (void)link;
}

static void open_client(struct client *client)
{
    static const struct link_ops ops = {count_replies, keep};
    const struct session_options options = {
        .identity.tenant = "a", .local = true, .link = &client->link};
    struct error error;
    *client = (struct client){0};
    link_init(&client->link, &ops, &links, &(struct peer){.kind = PEER_UID}, true);
    ck_assert(!core_open_session(rig.core, &options, &client->link.session, &error));
}

static void set_up(void)
{
    struct error error;
    rig_init(&rig);
    ck_assert(!links_init(&links, rig.core, &(struct server_hooks){.format_stats = format_stats},
                          &error));
    open_client(&greedy);
    open_client(&modest);
}

static void tear_down(void)
{
    links_fini(&links);
    rig_fini(&rig);
}

static void ask(struct client *client, enum request_kind kind, int times)
{
    struct session *session = client->link.session;
    while (times--)
        core_dispatch(session, &(struct request){.kind = kind, .id = session->last_id + 1});
}

START_TEST(a_session_gets_one_costly_reply_a_turn)
{
    ask(&greedy, REQUEST_STATS, 100);
    ask(&modest, REQUEST_PING, 300);
    for (size_t turn = 1; turn <= 100; turn++) {
        ck_assert(links_flush(&links));
        ck_assert_uint_eq(greedy.reply_count, turn);
        ck_assert_uint_eq(modest.reply_count, 300);
    }
    links_flush(&links);
    ck_assert(!links_flush(&links));
}
END_TEST

START_TEST(output_passes_the_costly_replies_that_wait)
{
    struct session *session = greedy.link.session;
    struct request product = zeros_of(4096);
    product.id = 1;
    core_dispatch(session, &product);
    ask(&greedy, REQUEST_STATS, 100);
    rig_settle(&rig);
    links_flush(&links);
    ck_assert_uint_eq(greedy.reply_count, 2);
    ck_assert_uint_eq(session->outbox.sent_bytes, 4096);
}
END_TEST

START_TEST(a_client_is_told_when_there_is_no_memory_for_its_reply)
{
    struct request product = zeros_of(4096);
    product.id = 1;
    greedy.has_no_room_for_payloads = true;
    core_dispatch(greedy.link.session, &product);
    rig_settle(&rig);
    links_flush(&links);
    ck_assert_int_eq(greedy.last_error.status, STATUS_NO_MEMORY);
    ck_assert_str_eq(greedy.last_error.message, "the daemon has no memory for a reply");
    ck_assert(!list_is_linked(&greedy.link.in_all));
}
END_TEST

/* The clock stands still, so none of these is the Probe that a quiet client gets. */
START_TEST(a_chunk_over_zeromq_gets_a_sign_of_life_even_when_it_is_dropped)
{
    greedy.link.session->local = false;
    for (size_t turn = 1; turn <= 3; turn++) {
        ask(&greedy, REQUEST_CHUNK, 1);
        ask(&modest, REQUEST_CHUNK, 1);
        links_flush(&links);
        ck_assert_uint_eq(greedy.reply_count, turn);
        ck_assert_uint_eq(modest.reply_count, 0);
    }
}
END_TEST

START_TEST(bare_results_have_the_bytes_that_protobuf_c_gives_them)
{
    const struct result done = {.fd = -1};
    const struct reply replies[] = {
        {.kind = REPLY_RESULT, .id = 127, .result = &done},
        {.kind = REPLY_RESULT, .id = 128, .result = &done, .payload_bytes = 1},
        {.kind = REPLY_RESULT, .id = UINT64_MAX, .result = &done, .payload_bytes = 1 << 20},
        {.kind = REPLY_PROBE}, /* With this among them, protobuf-c packs them all. */
    };
    const struct attachments none = {0};
    struct outgoing bare, any;
    ck_assert(encode_replies(replies, 3, &none, &links.arena, &bare));
    ck_assert(encode_replies(replies, 4, &none, &links.arena, &any));
    ck_assert_uint_eq(bare.envelope_bytes + 4, any.envelope_bytes);
    ck_assert_mem_eq(bare.envelope, any.envelope, bare.envelope_bytes);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("link");
    TCase *cases = tcase_create("link");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, a_session_gets_one_costly_reply_a_turn);
    tcase_add_test(cases, output_passes_the_costly_replies_that_wait);
    tcase_add_test(cases, a_client_is_told_when_there_is_no_memory_for_its_reply);
    tcase_add_test(cases, a_chunk_over_zeromq_gets_a_sign_of_life_even_when_it_is_dropped);
    tcase_add_test(cases, bare_results_have_the_bytes_that_protobuf_c_gives_them);
    suite_add_tcase(suite, cases);
    return suite;
}
