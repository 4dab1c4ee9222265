/* Random requests, cancels, deadlines and departures on a device that is far too small. */
#include <stdlib.h>

#include "tests/unit/core/caller.h"

enum {
    KIB = 1 << 10,
    SIDE = 128,
    SETS = 4,
    CLIENTS = 4,
    ROUNDS = 600
};

struct client {
    struct caller *caller;
    struct view sets[SETS], tensors[2];
};

static float weights[SIDE * SIDE];
static unsigned seed;

static int below(int count)
{
    return rand_r(&seed) % count;
}

static void open_sets(struct client *client)
{
    for (int i = 0; i < SETS; i++) {
        const char name[] = {'a', '/', (char)('w' + i)};
        const struct request open = {.kind = REQUEST_SET_OPEN, .set.name = {name, sizeof name}};
        const struct answer *answer = caller_send(client->caller, open);
        caller_read(client->caller);
        client->sets[i] = view_in_stream(SIDE, SIDE);
        client->sets[i].place = (struct place){.kind = PLACE_HANDLE, .handle = answer->handle};
    }
}

static void arrive(struct client *client)
{
    client->caller = caller_open(below(2) ? "a" : "b");
    open_sets(client);
    for (int i = 0; i < 2; i++)
        client->tensors[i] = caller_tensor(client->caller, 8, SIDE);
}

static struct request any_product(const struct client *client)
{
    const int to = below(2), skipped = below(4) == 0; /* A skipped column needs a repack. */
    const int64_t rows = below(2) ? 8 : SIDE, cols = SIDE - skipped;
    const struct view a = rows == 8 ? client->tensors[!to] : client->sets[below(SETS)];
    const struct view b = view_window(client->sets[below(SETS)], 0, skipped, SIDE, cols);
    const struct view d = rows == 8 && below(2) ? view_window(client->tensors[to], 0, 0, 8, cols)
                                                : view_in_stream(rows, cols);
    return below(8) ? product_of(a, b, d) : zeros_of((1 + below(100)) * (int64_t)KIB);
}

static void act(struct client *client)
{
    struct caller *caller = client->caller;
    struct request request = any_product(client);
    request.deadline_ms = below(8) == 0;
    const int choice = below(16);
    if (choice < 8)
        caller_send(caller, request);
    else if (choice == 8)
        caller_cancel(caller, &caller->answers[caller->last_id - (uint64_t)below(3)]);
    else if (choice < 12)
        caller_read(caller);
    else if (choice < 15)
        rig_advance(&rig, (uint64_t)below(200) * NS_PER_MS);
    else
        core_step(rig.core); /* With the workers held back. */
}

/* Each request fits by itself, so only the gaps in a full pool are a reason to refuse one. */
static void check_answers(const struct caller *caller, bool is_full)
{
    for (uint64_t id = 1; id <= caller->last_id; id++) {
        const struct answer *answer = &caller->answers[id];
        require(answer->status == STATUS_OK || answer->status == STATUS_CANCELLED ||
                    answer->status == STATUS_DEADLINE || answer->status == STATUS_DEPENDENCY ||
                    (is_full && answer->status == STATUS_NO_MEMORY),
                "request %lu has the status %d: %s", id, answer->status, answer->error.message);
    }
}

START_TEST(every_request_ends_and_all_memory_comes_back)
{
    seed = (unsigned)_i;
    rig.fake.skips_products = true;
    struct caller *owner = caller_open("a");
    for (int i = 0; i < SETS; i++)
        caller_put(owner, (char[]){(char)('w' + i), 0}, SIDE, SIDE, weights);
    struct client clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        arrive(&clients[i]);
    const bool is_full = _i % 2;
    if (is_full) { /* The pool's first 4 MiB are all that the driver gives. */
        rig.fake.free_bytes = 0;
        caller_ask(owner, tensor_of(4 * (int64_t)KIB * KIB - 5 * (int64_t)sizeof weights));
    } else {
        rig.settings.defaults.quota_bytes[RESOURCE_DEVICE] = 4 * sizeof weights;
    }
    rig.settings.defaults.quota_bytes[RESOURCE_FLIGHT] = 2 * sizeof weights;
    rig_configure(&rig);

    for (int round = 0; round < ROUNDS; round++)
        act(&clients[below(CLIENTS)]);
    caller_close(clients[0].caller);
    for (int round = 0; round < ROUNDS; round++) {
        for (int i = 1; i < CLIENTS; i++)
            caller_read(clients[i].caller);
        rig_advance(&rig, 10 * NS_PER_MS);
    }
    for (int i = 1; i < CLIENTS; i++) {
        caller_settle(clients[i].caller);
        check_answers(clients[i].caller, is_full);
        caller_close(clients[i].caller);
    }
    rig_settle(&rig);
    const struct stats stats = rig_stats();
    ck_assert_uint_eq(stats.total.used_bytes[RESOURCE_FLIGHT], 0);
    ck_assert_uint_eq(stats.total.used_bytes[RESOURCE_DEVICE], stats.devices[0].tensor_bytes);
    ck_assert(core_is_idle(rig.core));
    ck_assert_int_eq(caller_ask(owner, tensor_of(4 * sizeof weights))->status, STATUS_OK);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("churn");
    tcase_add_loop_test(rig_cases(suite), every_request_ends_and_all_memory_comes_back, 0, 40);
    return suite;
}
