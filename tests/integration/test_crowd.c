/* Many clients, each within a session's limits, that together want more than a process may have. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "tests/support/footprint.h"
#include "tests/support/raw.h"

enum {
    GREEDY = 64,
    USUAL_MAPPINGS = 65530
};

static struct test_daemon crowded;

static int count_mappings(void)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/maps", (int)crowded.pid);
    FILE *maps = fopen(path, "re");
    require(maps, "cannot read the daemon's mappings");
    int count = 0;
    for (int c; (c = getc(maps)) != EOF;)
        count += c == '\n';
    fclose(maps);
    return count;
}

static void serve_modest_client(void)
{
    struct raw modest;
    raw_open(&modest, &crowded, TRANSPORT_RINGS);
    for (int i = 0; i < 8; i++)
        raw_region(&modest, 1 << 20);
    assert_outcome(raw_call(&modest, raw_read(raw_tensor(&modest, 16 << 20), 0, 4), NULL), GEMMD_OK,
                   "");
    raw_close(&modest);
}

/* Where vm.max_map_count is well above the usual, they all get their regions. */
START_TEST(regions_leave_mappings_for_a_modest_client)
{
    static struct raw greedy[GREEDY];
    Gemmd__Wire__RegionCreate create = GEMMD__WIRE__REGION_CREATE__INIT;
    create.size_bytes = 1;
    daemon_start(&crowded, &(struct daemon_options){.device = "cpu"});
    int granted = 0;
    for (struct raw *raw = greedy; raw < greedy + GREEDY; raw++) {
        raw_open(raw, &crowded, TRANSPORT_RINGS);
        struct outcome outcome = {.status = GEMMD_OK};
        for (int i = 0; i < LIMIT_REGIONS && outcome.status == GEMMD_OK; i++) {
            outcome = raw_call(raw, raw_request(REGION_CREATE, &create), NULL);
            granted += outcome.status == GEMMD_OK;
        }
        if (outcome.status != GEMMD_OK)
            assert_outcome(outcome, GEMMD_QUOTA, "short of regions");
    }
    ck_assert_int_gt(granted, USUAL_MAPPINGS / 2);
    ck_assert_int_eq(daemon_find_log(&crowded, "short of regions") != NULL,
                     granted < GREEDY * LIMIT_REGIONS);
    serve_modest_client();
    for (struct raw *raw = greedy; raw < greedy + GREEDY; raw++)
        raw_close(raw);
    daemon_stop(&crowded);
}

/* The kernel joins neighbouring mappings, so every other set goes. */
START_TEST(small_sets_take_no_mapping_each)
{
    enum {
        SETS = 2000
    };
    const gemmd_array array = {sizeof array,  NULL,        GEMMD_F32, 1,
                               &(int64_t){1}, &(float){1}, NULL,      0};
    char name[16];
    daemon_start(&crowded, &(struct daemon_options){.device = "cpu"});
    gemmd *connection = connection_open(&crowded, TRANSPORT_RINGS);
    const int before = count_mappings();
    for (int i = 0; i < SETS; i++) {
        snprintf(name, sizeof name, "s%d", i);
        assert_ok(gemmd_set_put(connection, name, &array, 1, 0, NULL, NULL));
    }
    for (int i = 0; i < SETS; i += 2) {
        snprintf(name, sizeof name, "s%d", i);
        assert_ok(gemmd_set_remove(connection, name));
    }
    ck_assert_int_lt(count_mappings() - before, SETS / 8);
    gemmd_close(connection);
    daemon_stop(&crowded);
}

/* A tiny set stays behind each, so the allocator cannot simply shorten its heaps. */
START_TEST(small_sets_give_their_memory_back)
{
    enum {
        SETS = 64,
        COUNT = 1 << 18
    };
    static const float values[COUNT];
    gemmd_array array = {sizeof array, NULL, GEMMD_F32, 1, NULL, values, NULL, 0};
    char name[16];
    daemon_start(&crowded, &(struct daemon_options){.device = "cpu"});
    gemmd *connection = connection_open(&crowded, TRANSPORT_RINGS);
    for (int i = 0; i < 2 * SETS; i++) {
        snprintf(name, sizeof name, "s%d", i);
        array.shape = &(int64_t){i % 2 ? 1 : COUNT};
        assert_ok(gemmd_set_put(connection, name, &array, 1, 0, NULL, NULL));
    }
    const int64_t full_bytes = footprint_status_bytes(&crowded, "RssAnon");
    for (int i = 0; i < 2 * SETS; i += 2) {
        snprintf(name, sizeof name, "s%d", i);
        assert_ok(gemmd_set_remove(connection, name));
    }
    for (int turn = 0;;) {
        const int64_t freed_bytes = full_bytes - footprint_status_bytes(&crowded, "RssAnon");
        if (freed_bytes > (int64_t)sizeof values * SETS * 3 / 4)
            break;
        require(test_pause(&turn), "only %d KiB came back", (int)(freed_bytes >> 10));
    }
    gemmd_close(connection);
    daemon_stop(&crowded);
}

START_TEST(connections_that_never_say_hello_leave_descriptors_for_others)
{
    enum {
        DESCRIPTORS = 512
    };
    static struct raw silent[DESCRIPTORS];
    struct raw remote;
    daemon_start(&crowded, &(struct daemon_options){.device = "cpu"});
    const struct rlimit limit = {DESCRIPTORS, DESCRIPTORS};
    ck_assert_int_eq(prlimit(crowded.pid, RLIMIT_NOFILE, &limit, NULL), 0);
    for (struct raw *raw = silent; raw < silent + DESCRIPTORS; raw++) {
        raw_connect(raw, &crowded, TRANSPORT_RINGS);
        close(raw->memfd);
        raw->memfd = -1;
    }
    raw_open(&remote, &crowded, TRANSPORT_IPC);
    serve_modest_client();
    ck_assert_ptr_nonnull(daemon_find_log(&crowded, "said no Hello"));
    raw_close(&remote);
    for (struct raw *raw = silent; raw < silent + DESCRIPTORS; raw++)
        raw_close(raw);
    daemon_stop(&crowded);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("crowd");
    TCase *cases = private_daemon_cases(suite);
    tcase_add_test(cases, regions_leave_mappings_for_a_modest_client);
    tcase_add_test(cases, small_sets_take_no_mapping_each);
    tcase_add_test(cases, small_sets_give_their_memory_back);
    tcase_add_test(cases, connections_that_never_say_hello_leave_descriptors_for_others);
    return suite;
}
