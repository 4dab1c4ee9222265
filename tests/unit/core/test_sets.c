/* Changes to sets that meet each other, and making room among many replicas. */
#include <stdio.h>
#include <string.h>

#include "tests/unit/core/caller.h"

static const float one = 1;

/* Of one value, which is sent with it if `is_whole`. */
static struct answer *send_put(struct caller *caller, const char *name, bool if_absent,
                               bool is_whole)
{
    struct checkpoint content = {0};
    struct error error;
    checkpoint_add(&content, "", 0, &(struct shape){.type = ELEMENT_F32}, &error);
    return caller_send(caller, (struct request){.kind = REQUEST_SET_PUT,
                                                .input_bytes = sizeof one,
                                                .payload = &one,
                                                .payload_bytes = is_whole ? sizeof one : 0,
                                                .set = {.name = {name, strlen(name)},
                                                        .content = &content,
                                                        .if_absent = if_absent}});
}

static struct work *take_work(void)
{
    struct work *work = rig.first_work;
    require(work, "no work waits");
    rig.first_work = work->host_data[0];
    return work;
}

static void do_work(struct work *work)
{
    work->run(work);
    work_finish(work);
    core_step(rig.core);
}

START_TEST(a_slow_save_holds_up_only_its_own_tenant)
{
    struct caller *slow = caller_open("slow"), *other = caller_open("other");
    const struct answer *first = send_put(slow, "w", false, true);
    do_work(take_work());
    struct work *save = take_work();
    const struct answer *removal =
        caller_send(slow, (struct request){.kind = REQUEST_SET_REMOVE, .set.name = {"w", 1}});
    const struct answer *small = send_put(other, "w", false, true);
    caller_settle(other);
    caller_settle(slow);
    ck_assert_int_eq(small->status, STATUS_OK);
    ck_assert(first->status == STATUS_PENDING && removal->status == STATUS_PENDING);
    do_work(save);
    caller_settle(slow);
    ck_assert(first->status == STATUS_OK && removal->status == STATUS_OK);
    ck_assert_uint_eq(rig_stats().sets, 1);
}

START_TEST(a_put_that_waits_for_another_takes_over_when_that_fails)
{
    rig.settings.defaults.quota_bytes[RESOURCE_SETS] = 3000; /* Room for one. */
    rig_configure(&rig);
    struct caller *first = caller_open("t"), *second = caller_open("t");
    const struct answer *stalled = send_put(first, "w", true, false);
    const struct answer *waiting = send_put(second, "w", true, true);
    caller_settle(second);
    ck_assert_int_eq(waiting->status, STATUS_PENDING);
    caller_cancel(first, stalled);
    caller_settle(second);
    ck_assert_int_eq(waiting->status, STATUS_OK);
}

enum {
    EXPERTS = 40960,
    EXPERT_SIDE = 16,
    EXPERT_BYTES = sizeof(float) * EXPERT_SIDE * EXPERT_SIDE,
    BATCH = 256
};

static uint64_t open_experts(struct caller *caller)
{
    const struct shape shape = {ELEMENT_F32, 2, {EXPERT_SIDE, EXPERT_SIDE}};
    struct checkpoint index = {0};
    struct error error;
    for (int i = 0; i < EXPERTS; i++) {
        char name[8];
        require(!checkpoint_add(&index, name, sprintf(name, "%05d", i), &shape, &error), "%s",
                error.message);
    }
    struct content *content = NULL;
    require(
        !checkpoint_map(&index, &error) && (content = content_create(&index)) &&
            !content_place_in_memory(content, &error) &&
            !core_load_set(rig.core, &(struct set_name){"t", "w"}, false, NULL, content, &error),
        "%s", error.message);
    caller->session->takes_pages = true;
    const struct request open = {.kind = REQUEST_SET_OPEN, .set.name = {"w", 1}};
    return caller_ask(caller, open)->handle;
}

static void use_experts(struct caller *caller, uint64_t set)
{
    const struct view a = caller_tensor(caller, 1, EXPERT_SIDE);
    struct view b = view_in_stream(EXPERT_SIDE, EXPERT_SIDE);
    for (uint32_t i = 0; i < EXPERTS; i++) {
        b.place = (struct place){.kind = PLACE_HANDLE, .handle = set, .member = i};
        caller_send(caller, product_of(a, b, view_in_stream(1, EXPERT_SIDE)));
        if (i % BATCH == BATCH - 1)
            caller_settle(caller);
    }
}

START_TEST(many_replicas_give_way_a_few_in_each_turn)
{
    const uint64_t all_bytes = (uint64_t)EXPERTS * EXPERT_BYTES;
    rig.settings.defaults.quota_bytes[RESOURCE_DEVICE] = all_bytes + (1 << 20);
    rig_configure(&rig);
    rig.fake.skips_copies = true;
    struct caller *caller = caller_open("t");
    use_experts(caller, open_experts(caller));
    uint64_t held_bytes = rig_stats().devices[0].tensor_bytes;
    ck_assert_uint_ge(held_bytes, all_bytes);

    const struct answer *answer = caller_send(caller, tensor_of((int64_t)all_bytes));
    for (int turn = 0; answer->status == STATUS_PENDING && turn < EXPERTS; turn++) {
        const uint64_t now_bytes = rig_stats().devices[0].tensor_bytes;
        require(now_bytes + all_bytes / 16 > held_bytes, "turn %d dropped %lu bytes", turn,
                held_bytes - now_bytes);
        held_bytes = now_bytes;
        rig_advance(&rig, NS_PER_MS);
        caller_read(caller);
    }
    ck_assert_int_eq(answer->status, STATUS_OK);
}

START_TEST(a_removed_set_gives_up_its_replicas_a_few_in_each_turn)
{
    rig.fake.skips_copies = true;
    struct caller *caller = caller_open("t");
    const uint64_t set = open_experts(caller);
    use_experts(caller, set);
    caller_ask(caller, (struct request){.kind = REQUEST_SET_REMOVE, .set.name = {"w", 1}});
    uint64_t held_bytes = rig_stats().devices[0].tensor_bytes;
    const uint64_t most_bytes = held_bytes / 16;
    caller_close(caller);
    while (held_bytes > 0) {
        const uint64_t now_bytes = rig_stats().devices[0].tensor_bytes;
        require(held_bytes - now_bytes < most_bytes, "it dropped %lu bytes",
                held_bytes - now_bytes);
        held_bytes = now_bytes;
        if (held_bytes > 0)
            do_work(take_work());
    }
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("sets");
    TCase *cases = rig_cases(suite);
    tcase_add_test(cases, a_slow_save_holds_up_only_its_own_tenant);
    tcase_add_test(cases, a_put_that_waits_for_another_takes_over_when_that_fails);
    tcase_add_test(cases, many_replicas_give_way_a_few_in_each_turn);
    tcase_add_test(cases, a_removed_set_gives_up_its_replicas_a_few_in_each_turn);
    return suite;
}
