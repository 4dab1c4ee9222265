/* Expert layers on the fake device: their steps, and the convoys in which they share weights. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/core/caller.h"

enum {
    WIDTH = 24,
    SLOTS = 2,
    CLIENTS = 14,
    MOST_TOKENS = 40,
    MODEL_FLOATS = 60000,
    EXPERT_STRIDE = 4 /* The experts overlap, which keeps the model small. */
};

/* With 4 experts each product is one step. With 1000 it is cut along the experts. */
static const int64_t expert_counts[] = {4, 1000};
static const int64_t hidden_widths[] = {16, 52};

struct user {
    struct caller *caller;
    struct request request;
    float *x, *routing, *y;
    int32_t *choices;
    int64_t tokens;
    struct answer *answer;
};

static unsigned seed;
static int64_t experts, hidden;
static float weights[MODEL_FLOATS];

static void fill(float *values, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)rand_r(&seed) / (float)RAND_MAX - 0.5F;
}

static void choose_model(int index)
{
    seed = (unsigned)index + 1;
    experts = expert_counts[index % 2];
    hidden = hidden_widths[index % 2];
    fill(weights, MODEL_FLOATS);
}

static struct view stack_of(struct view view, int64_t rows, int64_t cols)
{
    view.matrix = (struct matrix){NULL, ELEMENT_F32, experts, rows, cols, EXPERT_STRIDE, cols, 1};
    return view;
}

static struct view random_region(struct caller *caller, int64_t rows, int64_t cols, float **values)
{
    const struct view view = caller_region(caller, rows, cols, values);
    fill(*values, rows * cols);
    return view;
}

static struct view open_model(struct caller *caller, const char *name)
{
    const struct request open = {.kind = REQUEST_SET_OPEN, .set.name = {name, strlen(name)}};
    const struct answer *answer = caller_ask(caller, open);
    if (answer->status == STATUS_NOT_FOUND)
        return caller_put(caller, name, 1, MODEL_FLOATS, weights);
    return (struct view){.given = true, .place = {.kind = PLACE_HANDLE, .handle = answer->handle}};
}

static struct user make_user(const char *model, int64_t tokens)
{
    struct user user = {.caller = caller_open("a"), .tokens = tokens};
    struct compute_request *layer = &user.request.compute;
    const struct view set = open_model(user.caller, model);
    user.request.kind = REQUEST_COMPUTE;
    *layer = (struct compute_request){.terms = {.kind = PLAN_MOE, .activation = ACTIVATION_SILU},
                                      .first = OPERAND_UP};
    *compute_view(layer, OPERAND_UP) = *compute_view(layer, OPERAND_GATE) =
        stack_of(set, WIDTH, hidden);
    *compute_view(layer, OPERAND_DOWN) = stack_of(set, hidden, WIDTH);
    *compute_view(layer, OPERAND_TOKENS) = random_region(user.caller, tokens, WIDTH, &user.x);
    *compute_view(layer, OPERAND_ROUTING) =
        random_region(user.caller, tokens, SLOTS, &user.routing);
    *compute_view(layer, OPERAND_Y) = caller_region(user.caller, tokens, WIDTH, &user.y);
    *compute_view(layer, OPERAND_CHOICES) =
        caller_region(user.caller, tokens, SLOTS, (float **)&user.choices);
    compute_view(layer, OPERAND_CHOICES)->matrix.type = ELEMENT_INT32;
    for (int64_t i = 0; i < tokens * SLOTS; i++)
        user.choices[i] = rand_r(&seed) % (int)(experts + 1) - 1;
    return user;
}

static size_t result_bytes(const struct user *user)
{
    return (size_t)user->tokens * WIDTH * sizeof(float);
}

static struct user users[CLIENTS];
static float alone[CLIENTS][MOST_TOKENS * WIDTH];

/* The last has other weights. Each has been run alone. */
static void make_users(void)
{
    for (int i = 0; i < CLIENTS; i++) {
        if (i == CLIENTS - 1)
            fill(weights, MODEL_FLOATS);
        users[i] = make_user(i == CLIENTS - 1 ? "other" : "model", 1 + rand_r(&seed) % MOST_TOKENS);
        ck_assert_int_eq(caller_ask(users[i].caller, users[i].request)->status, STATUS_OK);
        memcpy(alone[i], users[i].y, result_bytes(&users[i]));
        memset(users[i].y, 0, result_bytes(&users[i]));
    }
    ck_assert_uint_eq(rig_stats().devices[0].stacked_problems, 0);
}

static void send_all(void)
{
    for (int i = 0; i < CLIENTS; i++)
        users[i].answer = caller_send(users[i].caller, users[i].request);
}

static void assert_same_as_alone(int i)
{
    caller_settle(users[i].caller);
    require(users[i].answer->status == STATUS_OK, "user %d: %s", i, users[i].answer->error.message);
    ck_assert_mem_eq(users[i].y, alone[i], result_bytes(&users[i]));
}

START_TEST(a_convoy_changes_no_bits)
{
    choose_model(_i);
    make_users();
    send_all();
    for (int i = 0; i < CLIENTS; i++)
        assert_same_as_alone(i);
    ck_assert_uint_ge(rig_stats().devices[0].stacked_problems, CLIENTS - 3);
    ck_assert_uint_lt(rig_stats().devices[0].stacked_problems, CLIENTS);
}
END_TEST

START_TEST(each_bad_choice_in_a_convoy_fails_its_own_request)
{
    choose_model(_i);
    make_users();
    for (int i = 0; i < CLIENTS; i += 3)
        users[i].choices[1] = 2000 + i;
    send_all();
    for (int i = 0; i < CLIENTS; i++) {
        char expected[64];
        snprintf(expected, sizeof expected, "token 0, slot 1 chooses expert %d,", 2000 + i);
        caller_settle(users[i].caller);
        if (i % 3)
            assert_same_as_alone(i);
        else
            ck_assert_ptr_nonnull(strstr(users[i].answer->error.message, expected));
    }
    ck_assert_uint_ge(rig_stats().devices[0].stacked_problems, CLIENTS - 3);
}
END_TEST

START_TEST(members_may_go_at_any_moment)
{
    choose_model(_i);
    make_users();
    send_all();
    for (int i = 0; i < CLIENTS; i += 2) {
        for (int turns = rand_r(&seed) % 4; turns > 0; turns--)
            rig_advance(&rig, FAKE_QUANTUM_NS);
        if (i % 4)
            caller_cancel(users[i].caller, users[i].answer);
        else
            caller_close(users[i].caller);
    }
    for (int i = 1; i < CLIENTS; i += 2)
        assert_same_as_alone(i);
}
END_TEST

/* Products with the identity carry the tokens to a tensor, and the result from another. */
static void send_between_products(struct user *user, const struct view tensors[3])
{
    struct request layer = user->request;
    struct view *x = compute_view(&layer.compute, OPERAND_TOKENS);
    struct view *y = compute_view(&layer.compute, OPERAND_Y);
    const struct request before = product_of(*x, tensors[0], tensors[1]);
    const struct request after = product_of(tensors[2], tensors[0], *y);
    *x = tensors[1];
    *y = tensors[2];
    caller_send(user->caller, before);
    caller_send(user->caller, layer);
    user->answer = caller_send(user->caller, after);
}

START_TEST(a_convoy_keeps_each_members_order_on_its_tensors)
{
    float identity[WIDTH * WIDTH] = {0};
    struct view tensors[CLIENTS][3];
    for (int i = 0; i < WIDTH; i++)
        identity[i * WIDTH + i] = 1;
    choose_model(_i);
    make_users();
    for (int i = 0; i < CLIENTS; i++) {
        tensors[i][0] = caller_put(users[i].caller, "identity", WIDTH, WIDTH, identity);
        tensors[i][1] = caller_tensor(users[i].caller, users[i].tokens, WIDTH);
        tensors[i][2] = caller_tensor(users[i].caller, users[i].tokens, WIDTH);
    }
    for (int i = 0; i < CLIENTS; i++)
        send_between_products(&users[i], tensors[i]);
    for (int i = 0; i < CLIENTS; i++)
        assert_same_as_alone(i);
    ck_assert_uint_ge(rig_stats().devices[0].stacked_problems, CLIENTS / 2);
}
END_TEST

/* Each sends its next request as soon as it has the last one's answer. Gives the time for one. */
static uint64_t time_in_a_loop(int count)
{
    const uint64_t start_ns = rig.now_ns;
    int answered = 0;
    ck_assert_int_gt(count, 0);
    for (int i = 0; i < count; i++)
        users[i].answer = caller_send(users[i].caller, users[i].request);
    while (answered < 10 * count) {
        rig_advance(&rig, FAKE_QUANTUM_NS);
        for (int i = 0; i < count; i++) {
            caller_read(users[i].caller);
            if (users[i].answer->status == STATUS_PENDING)
                continue;
            answered++;
            users[i].answer = caller_send(users[i].caller, users[i].request);
        }
    }
    const uint64_t each_ns = (rig.now_ns - start_ns) / (uint64_t)answered;
    rig_settle(&rig);
    return each_ns;
}

START_TEST(clients_in_a_loop_keep_sharing_their_experts)
{
    choose_model(0);
    rig.fake.skips_products = true;
    experts = 2, hidden = 2048;
    for (int i = 0; i < CLIENTS; i++)
        users[i] = make_user("model", 1);
    const uint64_t alone_ns = time_in_a_loop(1);
    ck_assert_uint_lt(2 * time_in_a_loop(CLIENTS), alone_ns);
}
END_TEST

START_TEST(a_long_layer_goes_in_short_steps)
{
    choose_model(1);
    rig.fake.skips_products = true;
    struct user user = make_user("model", 100000);
    ck_assert_int_eq(caller_ask(user.caller, user.request)->status, STATUS_OK);
    ck_assert_uint_le(rig.fake.longest_ns, 2 * (uint64_t)FAKE_QUANTUM_NS);
}
END_TEST

START_TEST(many_tokens_are_copied_while_others_are_computed)
{
    enum {
        FEW = 7
    };
    choose_model(0);
    rig.fake.device.bus_bytes_per_ns = 1;
    const struct user few = make_user("model", FEW), many = make_user("model", 21007);
    for (int64_t i = 0; i < many.tokens * WIDTH; i++)
        many.x[i] = few.x[i % (few.tokens * WIDTH)];
    for (int64_t i = 0; i < many.tokens * SLOTS; i++) {
        many.choices[i] = few.choices[i % (few.tokens * SLOTS)];
        many.routing[i] = few.routing[i % (few.tokens * SLOTS)];
    }
    ck_assert_int_eq(caller_ask(few.caller, few.request)->status, STATUS_OK);
    const uint64_t overlaps = rig.fake.overlaps;
    ck_assert_int_eq(caller_ask(many.caller, many.request)->status, STATUS_OK);
    ck_assert_uint_gt(rig.fake.overlaps, overlaps);
    for (int64_t first = 0; first < many.tokens; first += FEW)
        ck_assert_mem_eq(many.y + first * WIDTH, few.y, result_bytes(&few));
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("layers");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, a_convoy_changes_no_bits, 0, 4);
    tcase_add_loop_test(cases, each_bad_choice_in_a_convoy_fails_its_own_request, 0, 2);
    tcase_add_loop_test(cases, members_may_go_at_any_moment, 0, 6);
    tcase_add_loop_test(cases, a_convoy_keeps_each_members_order_on_its_tensors, 0, 2);
    tcase_add_test(cases, clients_in_a_loop_keep_sharing_their_experts);
    tcase_add_test(cases, a_long_layer_goes_in_short_steps);
    tcase_add_test(cases, many_tokens_are_copied_while_others_are_computed);
    return suite;
}
