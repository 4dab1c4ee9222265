/* A problem's bits do not depend on its neighbours, their order, its layout or its transport.
 *
 * Each problem first runs alone. Then, round after round, every session submits a random choice of
 * them at once, so that each is the others' neighbour, and each result is compared with the first.
 */
#include <stdio.h>

#include "tests/support/placement.h"

enum {
    ROUNDS = 1000,
    ROUNDS_FOR_EACH_SLICED = 100,
    SESSIONS = 4
};

/* For each kind of input. Those on one weight may be stacked, and a long k is split or sliced. */
enum role {
    ROLE_ON_WEIGHT,
    ROLE_ALSO_ON_WEIGHT,
    ROLE_ON_LONG_WEIGHT,
    ROLE_RANDOM,
    ROLE_ALSO_RANDOM,
    ROLE_COUNT
};

enum {
    SUBJECTS = RECIPE_KIND_COUNT * ROLE_COUNT
};

struct session {
    gemmd *connection;
    struct request requests[SUBJECTS];
    int chosen[RECIPE_KIND_COUNT];
    size_t chosen_count;
    gemmd_call *call;
};

static struct session sessions[SESSIONS];
static struct sample alone[SUBJECTS];
static struct random chance;

static struct recipe subject_recipe(int kind, enum role role)
{
    struct recipe recipe = recipe_of_kind(kind);
    if (role >= ROLE_RANDOM) {
        do
            recipe = recipe_random(&chance, kind, 150);
        while (recipe.m * recipe.n == 0 || recipe.k < 32 || recipe.alpha == 0);
    } else {
        recipe.m = random_between(&chance, 1, role == ROLE_ON_LONG_WEIGHT ? 4 : 40);
        recipe.n = role == ROLE_ON_LONG_WEIGHT ? 24 : 136;
        recipe.k = role == ROLE_ON_LONG_WEIGHT ? 8500 : 300;
        recipe.seed = random_next(&chance);
    }
    recipe.whole_numbers = false;
    return recipe;
}

/* Makes the request's B a published weight, which starts as the B of `owner`. */
static void use_weight(struct request *request, gemmd *connection, int owner)
{
    const struct product *product = &sessions[0].requests[owner].product;
    const struct matrix *b = &product->operands[OPERAND_B].matrix;
    char name[300];
    snprintf(name, sizeof name, "weight-%d", owner);
    gemmd_array array = GEMMD_ARRAY_INIT;
    array.type = (gemmd_type)b->type, array.data = b->data;
    array.rank = 2, array.shape = (int64_t[]){b->rows, b->cols};
    assert_ok(gemmd_set_put(sessions[0].connection, name, &array, 1,
                            GEMMD_PUBLISH | GEMMD_IF_ABSENT, NULL, NULL));

    gemmd_info info = GEMMD_INFO_INIT;
    gemmd_view view;
    assert_ok(gemmd_ping(sessions[0].connection, &info));
    snprintf(name, sizeof name, "%s/weight-%d", info.tenant, owner);
    assert_ok(gemmd_tensor_open(connection, name, &view.tensor));
    assert_ok(gemmd_tensor_view(connection, view.tensor, &view));
    request_share_b(request, product, view);
}

static void add_subject(int subject)
{
    const enum role role = subject % ROLE_COUNT;
    struct recipe recipe = subject_recipe(subject / ROLE_COUNT, role);
    for (struct session *session = sessions; session < sessions + SESSIONS; session++) {
        struct request *request = &session->requests[subject];
        recipe.places[OPERAND_D] %= PLACE_TENSOR; /* Fetching a tensor would slow each round. */
        request_init(request, session->connection, &recipe);
        if (role < ROLE_RANDOM)
            use_weight(request, session->connection, subject - (role == ROLE_ALSO_ON_WEIGHT));
        recipe_shuffle_places(&recipe, &chance);
        recipe_shuffle_layouts(&recipe, &chance);
    }
    request_run(&sessions[0].requests[subject]);
    sample_init_copy(&alone[subject], &sessions[0].requests[subject].product.operands[OPERAND_D]);
}

/* Some kinds in a random order, with one problem of each. */
static void submit_choice(struct session *session, size_t count)
{
    int *chosen = session->chosen;
    for (int kind = 0; kind < RECIPE_KIND_COUNT; kind++) {
        const int64_t swap = random_between(&chance, 0, kind);
        chosen[kind] = chosen[swap];
        chosen[swap] = kind * ROLE_COUNT + (int)random_between(&chance, 0, ROLE_COUNT - 1);
    }
    gemmd_problem list[RECIPE_KIND_COUNT];
    for (size_t i = 0; i < count; i++) {
        request_reset(&session->requests[chosen[i]]);
        list[i] = session->requests[chosen[i]].problem;
    }
    session->chosen_count = count;
    assert_ok(gemmd_matmul(session->connection, list, count, &session->call));
}

static void compare(struct request *request, const struct sample *expected, int round)
{
    placement_pull(&request->placements[OPERAND_D]);
    require(sample_same_bits(&request->product.operands[OPERAND_D], expected),
            "other bits in round %d: %s", round, recipe_describe(&request->product.recipe));
}

static void finish(gemmd_call *call)
{
    assert_ok(gemmd_call_wait(call, -1));
    gemmd_call_free(call);
}

static void play_round(int round)
{
    for (int i = 0; i < SESSIONS; i++)
        submit_choice(&sessions[(round + i) % SESSIONS],
                      i == round % 3 ? RECIPE_KIND_COUNT : random_between(&chance, 1, 5));
    for (struct session *session = sessions; session < sessions + SESSIONS; session++) {
        finish(session->call);
        for (size_t i = 0; i < session->chosen_count; i++)
            compare(&session->requests[session->chosen[i]], &alone[session->chosen[i]], round);
    }
}

/* Meanwhile a fifth session repeats a product that is sliced along all three dimensions. */
static void play_rounds_beside_a_sliced_product(void)
{
    gemmd *connection = connection_open(&shared_daemon, TRANSPORT_RINGS);
    struct recipe recipe = test_device_is_gpu() ? recipe_plain(ELEMENT_F32, 2500, 2300, 5000)
                                                : recipe_plain(ELEMENT_F32, 300, 800, 4000);
    recipe.whole_numbers = false;
    recipe_set_places(&recipe, PLACE_TENSOR);
    struct request sliced;
    struct sample first;
    request_init(&sliced, connection, &recipe);
    request_run(&sliced);
    sample_init_copy(&first, &sliced.product.operands[OPERAND_D]);

    for (int round = 0; round < ROUNDS;) {
        gemmd_call *call;
        request_reset(&sliced);
        assert_ok(gemmd_matmul(connection, &sliced.problem, 1, &call));
        do
            play_round(round++);
        while (round % ROUNDS_FOR_EACH_SLICED != 0);
        finish(call);
        compare(&sliced, &first, round);
    }
    sample_fini(&first);
    request_fini(&sliced);
    gemmd_close(connection);
}

START_TEST(bits_are_the_same_alone_and_among_neighbours)
{
    chance.state = random_test_seed();
    for (int i = 0; i < SESSIONS; i++)
        sessions[i].connection = connection_open(&shared_daemon, i % TRANSPORT_COUNT);
    for (int subject = 0; subject < SUBJECTS; subject++)
        add_subject(subject);
    play_rounds_beside_a_sliced_product();

    const int64_t shared = stats_number(sessions[0].connection, "shared_launches");
    const int64_t stacked = stats_number(sessions[0].connection, "stacked_problems");
    printf("%d rounds: %ld launches were shared, %ld problems stacked\n", ROUNDS, shared, stacked);
    ck_assert_int_gt(shared, 0);
    ck_assert_int_eq(stacked > 0, test_device_is_gpu());

    for (int subject = 0; subject < SUBJECTS; subject++) {
        sample_fini(&alone[subject]);
        for (int i = 0; i < SESSIONS; i++)
            request_fini(&sessions[i].requests[subject]);
    }
    for (int i = 0; i < SESSIONS; i++)
        gemmd_close(sessions[i].connection);
}

Suite *test_suite(void)
{
    Suite *suite = suite_create("invariance");
    tcase_add_test(shared_daemon_cases(suite, NULL), bits_are_the_same_alone_and_among_neighbours);
    return suite;
}
