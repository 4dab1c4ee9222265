/* A local client that rewrites its shared memory while the daemon uses it. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "tests/support/footprint.h"
#include "tests/support/placement.h"
#include "tests/support/raw.h"

/* Of the scribbler's kind, so that the two can share a launch. */
static void run_honest_product(gemmd *connection)
{
    struct recipe recipe = recipe_plain(ELEMENT_F32, 33, 65, 47);
    recipe.ragged = RAGGED_M;
    recipe.groups = 3;
    recipe_set_places(&recipe, PLACE_REGION);
    recipe_run(connection, &recipe);
}

/* A thread that changes random bytes of some memory until it is stopped. */
struct scribbler {
    pthread_t thread;
    volatile unsigned char *bytes;
    size_t size_bytes;
    struct random random;
    atomic_bool stop;
    atomic_long strokes;
};

/* The race with the daemon is the point. */
__attribute__((no_sanitize("thread"))) static void *scribble(void *argument)
{
    struct scribbler *scribbler = argument;
    while (!scribbler->stop) {
        const uint64_t bits = random_next(&scribbler->random);
        scribbler->bytes[(bits >> 8) % scribbler->size_bytes] = bits & 1 ? 0 : (unsigned char)bits;
        if (++scribbler->strokes % 4 == 0)
            usleep(1);
    }
    return NULL;
}

static void scribbler_start(struct scribbler *scribbler, void *memory, size_t size_bytes, int seed)
{
    *scribbler = (struct scribbler){
        .bytes = memory, .size_bytes = size_bytes, .random = {random_test_seed() << 16 | seed}};
    require(pthread_create(&scribbler->thread, NULL, scribble, scribbler) == 0, "no thread");
}

static void scribbler_stop(struct scribbler *scribbler)
{
    scribbler->stop = true;
    pthread_join(scribbler->thread, NULL);
}

enum {
    SIDE = 64,
    GROUPS = 4,
    REGION_BYTES = 2 * SIDE * SIDE * 4
};

/* A ragged product whose operands, sizes included, are all in one new region, which is returned. */
static void *open_with_region(struct raw *raw, struct raw_product *product, bool has_records)
{
    if (has_records)
        raw_open_with_records(raw, &shared_daemon);
    else
        raw_open(raw, &shared_daemon, TRANSPORT_RINGS);
    require(ftruncate(raw->memfd, 0) != 0 && errno == EPERM, "the rings can be shrunk");
    const uint64_t handle = raw_region(raw, REGION_BYTES);
    require(ftruncate(raw->memfd, 0) != 0 && errno == EPERM, "a region can be shrunk");
    void *region = mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, raw->memfd, 0);
    require(region != MAP_FAILED, "cannot map the region");
    raw_product_init(product, SIDE, SIDE, SIDE, handle, handle);
    raw_product_cut(product, GROUPS);
    product->d_place.offset_bytes = REGION_BYTES / 2;
    return region;
}

/* The group sizes are what the device trusts most, so one scribbler keeps to those. */
START_TEST(scribbling_on_a_region_harms_only_its_owner)
{
    gemmd *other = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct raw raw;
    struct raw_product product;
    struct scribbler everywhere, on_sizes;
    int32_t *region = open_with_region(&raw, &product, true);
    scribbler_start(&everywhere, region, REGION_BYTES, 0);
    scribbler_start(&on_sizes, region, GROUPS * sizeof *region, 1);
    int refused = 0;
    for (int i = 0; i < 200 || refused == 0; i++) {
        wire_request request = product.request;
        for (int group = 0; group < GROUPS; group++)
            __atomic_store_n(&region[group], SIDE / GROUPS, __ATOMIC_RELAXED);
        require(raw_send(&raw, &request, 1, NULL), "the session has ended");
        run_honest_product(other);
        const struct outcome outcome = raw_outcome(&raw);
        if (outcome.status != GEMMD_OK)
            assert_outcome(outcome, GEMMD_INVALID, "group");
        refused += outcome.status != GEMMD_OK;
    }
    scribbler_stop(&on_sizes);
    scribbler_stop(&everywhere);

    memset(region, 0, REGION_BYTES);
    assert_outcome(raw_call(&raw, product.request, NULL), GEMMD_OK, "");
    munmap(region, REGION_BYTES);
    raw_close(&raw);
    gemmd_close(other);
}
END_TEST

/* In turn: the messages on their way, each ring's positions, and everything. */
static void scribble_on_rings(struct scribbler *scribbler, struct raw *raw, uint32_t start,
                              int round)
{
    struct ring_pair *rings = raw->rings;
    void *const targets[] = {rings->to_daemon.bytes + start, &rings->to_daemon.written,
                             &rings->to_client.read, rings};
    const size_t sizes[] = {raw->out.position - start, sizeof(uint32_t), sizeof(uint32_t),
                            sizeof *rings};
    scribbler_start(scribbler, targets[round % 4], sizes[round % 4], round);
    while (scribbler->strokes == 0)
        sched_yield();
}

/* Each target meets protobuf and records in turn. */
START_TEST(scribbling_on_the_rings_harms_only_their_owner)
{
    const struct footprint before = footprint_at_rest(&shared_daemon);
    gemmd *other = connection_open(&shared_daemon, TRANSPORT_RINGS);
    for (int round = 0; round < 160; round++) {
        struct raw raw;
        struct raw_product product;
        struct scribbler scribbler;
        void *region = open_with_region(&raw, &product, round / 4 % 2);

        /* The requests are written to a copy of the ring, to be published only once spoilt. */
        static struct ring_memory draft;
        const uint32_t start = raw.out.position;
        draft.written = draft.read = start;
        raw.out.memory = &draft;
        for (int i = 0; i < 32; i++) {
            wire_request request = product.request;
            raw_send(&raw, &request, 1, NULL);
        }
        memcpy(raw.rings->to_daemon.bytes, draft.bytes, RING_BYTES);
        scribble_on_rings(&scribbler, &raw, start, round);
        raw.rings->to_daemon.written = raw.out.position;
        for (int i = 0; i < 2; i++) {
            doorbell_ring(raw.socket);
            run_honest_product(other);
        }
        scribbler_stop(&scribbler);
        munmap(region, REGION_BYTES);
        raw_close(&raw);
    }
    gemmd_close(other);
    footprint_await(&shared_daemon, &before, 32 << 20);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("scribbling");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_test(cases, scribbling_on_a_region_harms_only_its_owner);
    tcase_add_test(cases, scribbling_on_the_rings_harms_only_their_owner);
    return suite;
}
