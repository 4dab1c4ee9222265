/* Top-k on the fake device: its steps, its scratch, and its order among other work. */
#include "tests/unit/core/caller.h"

struct user {
    struct caller *caller;
    struct request request;
    float *queries, *corpus, *values;
    int64_t *ids;
};

static struct view ids_in(struct view floats)
{
    floats.matrix.type = ELEMENT_INT64;
    floats.matrix.cols /= 2;
    floats.matrix.row_stride /= 2;
    return floats;
}

static struct request search_of(struct view a, struct view b, struct view values, struct view ids)
{
    struct request request = product_of(a, b, values);
    request.compute.terms.kind = PLAN_TOPK;
    request.compute.views[OPERAND_BEST] = ids;
    return request;
}

static struct user make_user(int64_t m, int64_t n, int64_t depth, int64_t k)
{
    struct user user = {.caller = caller_open("a")};
    user.request = search_of(caller_region(user.caller, m, depth, &user.queries),
                             caller_region(user.caller, depth, n, &user.corpus),
                             caller_region(user.caller, m, k, &user.values),
                             ids_in(caller_region(user.caller, m, 2 * k, (float **)&user.ids)));
    return user;
}

/* Only the last of k counts. With it, even rows' scores rise along the corpus and odd rows' fall.
 */
static void fill_slopes(const struct user *user)
{
    const struct matrix *a = &user->request.compute.views[OPERAND_A].matrix;
    const int64_t n = user->request.compute.views[OPERAND_B].matrix.cols, last = a->cols - 1;
    for (int64_t row = 0; row < a->rows; row++)
        user->queries[row * a->cols + last] = row % 2 ? -1 : 1;
    for (int64_t col = 0; col < n; col++)
        user->corpus[last * n + col] = (float)col;
}

static void assert_slopes_found(const struct user *user)
{
    const struct matrix *d = &user->request.compute.views[OPERAND_D].matrix;
    const int64_t n = user->request.compute.views[OPERAND_B].matrix.cols;
    for (int64_t i = 0; i < d->rows * d->cols; i++) {
        const bool falls = i / d->cols % 2;
        const int64_t id = falls ? i % d->cols : n - 1 - i % d->cols;
        require(user->ids[i] == id && user->values[i] == (float)(falls ? -id : id),
                "element %ld is %g at %ld", i, user->values[i], user->ids[i]);
    }
}

/* The fake device does what is not ordered in its own order, so a step that fails to wait shows. */
START_TEST(blocks_rounds_and_pieces_of_k_each_wait_for_what_they_read)
{
    static const int64_t shapes[][4] = {{2, 140000, 1, 2048},
                                        {9, 700000, 1, 5},
                                        {515, 200, 2, 7},
                                        {3, 300, 2 * FAKE_SLICE_DEPTH + 1, 300}};
    const int64_t *shape = shapes[_i];
    rig.fake.device.sifts = _i == 1; /* It does not, but the blocks are cut as if it did. */
    const struct user user = make_user(shape[0], shape[1], shape[2], shape[3]);
    fill_slopes(&user);
    ck_assert_int_eq(caller_ask(user.caller, user.request)->status, STATUS_OK);
    assert_slopes_found(&user);
}
END_TEST

static struct request resident_search(struct caller *caller, int64_t m, int64_t n, int64_t k)
{
    return search_of(caller_tensor(caller, m, 4), caller_tensor(caller, 4, n),
                     caller_tensor(caller, m, k), ids_in(caller_tensor(caller, m, 2 * k)));
}

START_TEST(a_long_search_goes_in_short_steps)
{
    struct caller *caller = caller_open("a");
    rig.fake.skips_products = rig.fake.skips_copies = true;
    const struct request request = resident_search(caller, 300, 100000, _i ? LIMIT_TOPK : 1);
    rig.fake.longest_ns = 0;
    ck_assert_int_eq(caller_ask(caller, request)->status, STATUS_OK);
    ck_assert_uint_le(rig.fake.longest_ns, 2 * (uint64_t)FAKE_QUANTUM_NS);
}
END_TEST

static uint64_t scratch_bytes(int64_t m, int64_t n)
{
    struct caller *caller = caller_open("a");
    const struct request request = resident_search(caller, m, n, 10);
    const uint64_t before = rig_stats().total.used_bytes[RESOURCE_DEVICE];
    const struct answer *answer = caller_send(caller, request);
    rig_step(&rig);
    const uint64_t during = rig_stats().total.used_bytes[RESOURCE_DEVICE];
    caller_cancel(caller, answer);
    caller_settle(caller);
    ck_assert_int_eq(answer->status, STATUS_CANCELLED);
    ck_assert_uint_eq(rig_stats().total.used_bytes[RESOURCE_DEVICE], before);
    return during - before;
}

START_TEST(its_scratch_grows_with_neither_the_queries_nor_the_corpus)
{
    rig.fake.skips_products = rig.fake.skips_copies = true;
    const uint64_t block_bytes = scratch_bytes(256, 40000);
    ck_assert(block_bytes > 0 && block_bytes <= 32 << 20);
    ck_assert_uint_eq(scratch_bytes(25600, 1000000), block_bytes);
    ck_assert_uint_le(scratch_bytes(1, 1000000), 1 << 20);
}
END_TEST

START_TEST(it_keeps_its_place_between_products_on_its_tensors)
{
    struct user user = make_user(4, 500, 4, 4);
    float *identity;
    const struct view copier = caller_region(user.caller, 4, 4, &identity);
    for (size_t i = 0; i < 4; i++)
        identity[5 * i] = 1;
    fill_slopes(&user);
    struct request search = user.request;
    struct view *views = search.compute.views, *given = user.request.compute.views;
    views[OPERAND_A] = caller_tensor(user.caller, 4, 4);
    views[OPERAND_D] = caller_tensor(user.caller, 4, 4);
    caller_send(user.caller, product_of(given[OPERAND_A], copier, views[OPERAND_A]));
    caller_send(user.caller, search);
    caller_send(user.caller, product_of(views[OPERAND_D], copier, given[OPERAND_D]));
    caller_settle(user.caller);
    assert_slopes_found(&user);
}
END_TEST

START_TEST(queries_of_many_clients_share_a_scan)
{
    enum {
        CLIENTS = 9,
        N = 30000,
        DEPTH = 2
    };
    static float corpus[DEPTH][N];
    struct user users[CLIENTS];
    for (int col = 0; col < N; col++)
        corpus[DEPTH - 1][col] = (float)col;
    const struct request open = {.kind = REQUEST_SET_OPEN, .set.name = {"corpus", 6}};
    struct view resident = caller_put(caller_open("a"), "corpus", DEPTH, N, *corpus);
    for (int i = 0; i < CLIENTS; i++) {
        users[i] = make_user(1 + i, N, DEPTH, 5);
        fill_slopes(&users[i]);
        resident.place.handle = caller_ask(users[i].caller, open)->handle;
        users[i].request.compute.views[OPERAND_B] = resident;
    }
    for (int i = 0; i < CLIENTS; i++)
        caller_send(users[i].caller, users[i].request);
    rig_settle(&rig);
    for (int i = 0; i < CLIENTS; i++)
        assert_slopes_found(&users[i]);
    ck_assert_uint_ge(rig_stats().devices[0].stacked_problems, CLIENTS - 2);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("topk");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, blocks_rounds_and_pieces_of_k_each_wait_for_what_they_read, 0, 4);
    tcase_add_loop_test(cases, a_long_search_goes_in_short_steps, 0, 2);
    tcase_add_test(cases, its_scratch_grows_with_neither_the_queries_nor_the_corpus);
    tcase_add_test(cases, it_keeps_its_place_between_products_on_its_tensors);
    tcase_add_test(cases, queries_of_many_clients_share_a_scan);
    return suite;
}
