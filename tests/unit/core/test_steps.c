/* Every request is cut into short steps: ragged products, and copies of any shape. */
#include <stdlib.h>

#include "daemon/core/plan/pieces.h"
#include "proto/problem/validate.h"
#include "tests/unit/core/caller.h"

struct ragged_case {
    enum ragged ragged;
    int64_t m, n, k, groups;
};

struct ragged_product {
    struct ragged_case shape;
    struct request request;
    float *a, *b, *d;
    int32_t *sizes;
};

static struct caller *caller;

static struct view stack_of(int64_t groups, int64_t rows, int64_t cols, float **data)
{
    struct view view = caller_region(caller, groups * rows, cols, data);
    view.matrix.groups = groups;
    view.matrix.rows = rows;
    view.matrix.group_stride = rows * cols;
    return view;
}

static struct ragged_product product_with(struct ragged_case shape)
{
    struct ragged_product p = {.shape = shape};
    const bool cuts_rows = shape.ragged == RAGGED_M;
    float *sizes;
    caller = caller_open("a");
    p.request = product_of(stack_of(1, shape.m, shape.k, &p.a),
                           stack_of(cuts_rows ? shape.groups : 1, shape.k, shape.n, &p.b),
                           stack_of(cuts_rows ? 1 : shape.groups, shape.m, shape.n, &p.d));
    p.request.compute.terms.ragged = shape.ragged;
    p.request.compute.views[OPERAND_SIZES] = caller_region(caller, 1, shape.groups, &sizes);
    p.request.compute.views[OPERAND_SIZES].matrix.type = ELEMENT_INT32;
    p.sizes = (int32_t *)sizes;
    return p;
}

static void move_sizes_to_the_device(struct ragged_product *p)
{
    struct view *sizes = &p->request.compute.views[OPERAND_SIZES];
    const struct place tensor = caller_tensor(caller, 1, p->shape.groups).place;
    const struct transfer_request write = {tensor, sizes->place, matrix_bytes(&sizes->matrix)};
    caller_send(caller, (struct request){.kind = REQUEST_TENSOR_WRITE, .transfer = write});
    sizes->place = tensor;
}

/* Most groups are small or empty, a few are large, and the end is left over. */
static void fill_at_random(struct ragged_product *p, unsigned seed)
{
    const struct ragged_case *s = &p->shape;
    const bool cuts_rows = s->ragged == RAGGED_M;
    int64_t left = (cuts_rows ? s->m : s->k) - 3;
    for (int64_t g = 0; g < s->groups; left -= p->sizes[g++])
        p->sizes[g] = (int32_t)(rand_r(&seed) % (rand_r(&seed) % 6 ? 4 : left + 1) % (left + 1));
    for (int64_t i = 0; i < s->m * s->k; i++)
        p->a[i] = (float)(rand_r(&seed) % 5 - 2);
    for (int64_t i = 0; i < (cuts_rows ? s->groups : 1) * s->k * s->n; i++)
        p->b[i] = (float)(rand_r(&seed) % 5 - 2);
    for (int64_t i = 0; i < (cuts_rows ? 1 : s->groups) * s->m * s->n; i++)
        p->d[i] = 0.5F;
}

static void check_element(const struct ragged_product *p, int64_t group, int64_t i, int64_t j,
                          int64_t first, int64_t end)
{
    const struct ragged_case *s = &p->shape;
    const float *b = p->b + (s->ragged == RAGGED_M ? group * s->k * s->n : 0);
    const float *d = p->d + (s->ragged == RAGGED_K ? group * s->m * s->n : 0);
    float sum = 0;
    for (int64_t at = first; at < end; at++)
        sum += p->a[i * s->k + at] * b[at * s->n + j];
    require(d[i * s->n + j] == 2 * sum, "group %ld, element %ld, %ld is %g, not %g", group, i, j,
            d[i * s->n + j], 2 * sum);
}

static void check(const struct ragged_product *p)
{
    const struct ragged_case *s = &p->shape;
    const bool cuts_rows = s->ragged == RAGGED_M;
    int64_t start = 0;
    for (int64_t g = 0; g < s->groups; start += p->sizes[g++])
        for (int64_t i = cuts_rows ? start : 0; i < (cuts_rows ? start + p->sizes[g] : s->m); i++)
            for (int64_t j = 0; j < s->n; j++)
                check_element(p, g, i, j, cuts_rows ? 0 : start,
                              cuts_rows ? s->k : start + p->sizes[g]);
    for (int64_t i = start; cuts_rows && i < s->m; i++)
        for (int64_t j = 0; j < s->n; j++)
            check_element(p, 0, i, j, 0, 0);
}

START_TEST(a_long_ragged_product_is_right_and_runs_in_short_launches)
{
    static const struct ragged_case shapes[] = {{RAGGED_M, 1400, 132, 40, 24},
                                                {RAGGED_M, 500, 60, 300, 12},
                                                {RAGGED_K, 20, 132, 3000, 24},
                                                {RAGGED_K, 130, 40, 1500, 7}};
    struct ragged_product p = product_with(shapes[_i % 4]);
    fill_at_random(&p, (unsigned)_i);
    if (_i / 4 % 2)
        move_sizes_to_the_device(&p);
    p.request.compute.terms.alpha = 2;
    ck_assert_int_eq(caller_ask(caller, p.request)->status, STATUS_OK);
    check(&p);
    ck_assert_uint_gt(rig_stats().devices[0].launch_problems.sum, 1);
    ck_assert_uint_le(rig.fake.longest_ns, FAKE_QUANTUM_NS + 1);
}
END_TEST

START_TEST(bad_sizes_of_a_long_product_are_refused_before_anything_is_written)
{
    struct ragged_product p = product_with((struct ragged_case){RAGGED_K, 20, 132, 3000, 3});
    fill_at_random(&p, 1);
    p.sizes[0] = 5;
    p.sizes[1] = _i ? 2996 : -1;
    const struct answer *answer = caller_ask(caller, p.request);
    ck_assert_str_eq(answer->error.message,
                     _i ? "group 1, of size 2996, takes the sizes past their limit of 3000"
                        : "group 1 has the negative size -1");
    ck_assert_float_eq(p.d[0], 0.5F);
}
END_TEST

static struct ragged_product long_product(enum ragged ragged)
{
    rig.fake.skips_products = true;
    struct ragged_product p =
        product_with(ragged == RAGGED_K ? (struct ragged_case){ragged, 64, 64, 100000, 1}
                                        : (struct ragged_case){ragged, 8192, 32, 64, 8192});
    for (int64_t g = 0; g < p.shape.groups; g++)
        p.sizes[g] = ragged == RAGGED_K ? (int32_t)p.shape.k : 1;
    return p;
}

static void advance_to_its_products(void)
{
    const uint64_t launches = rig_stats().devices[0].launches;
    while (rig_stats().devices[0].launches < launches + 2)
        rig_advance(&rig, 5000);
}

START_TEST(a_neighbour_does_not_wait_for_a_long_ragged_product)
{
    const struct ragged_product p = long_product(_i);
    struct caller *neighbour = caller_open("b");
    const struct answer *slow = caller_send(caller, p.request);
    advance_to_its_products();
    const uint64_t sent_ns = rig.now_ns;
    const struct answer *quick = caller_send(neighbour, zeros_of(256));
    for (rig_step(&rig); quick->status == STATUS_PENDING; caller_read(neighbour))
        rig_advance(&rig, 5000);
    caller_read(caller);
    ck_assert_int_eq(slow->status, STATUS_PENDING);
    ck_assert_uint_lt(quick->ended_ns - sent_ns, NS_PER_MS);
}
END_TEST

START_TEST(a_deadline_ends_a_long_ragged_product_between_steps)
{
    struct ragged_product p = long_product(_i);
    const uint64_t sent_ns = rig.now_ns;
    p.request.deadline_ms = 3;
    const struct answer *answer = caller_ask(caller, p.request);
    ck_assert_int_eq(answer->status, STATUS_DEADLINE);
    ck_assert_uint_gt(rig_stats().devices[0].launches, 0);
    ck_assert_uint_lt(answer->ended_ns - sent_ns, 4 * NS_PER_MS);
}
END_TEST

/* Two rows that are each too long for one step, side by side or an element in every four. */
START_TEST(long_rows_are_copied_in_short_pieces)
{
    const int64_t cols = _i ? 400000 : 6000000, stride = _i ? 4 : 1;
    float *c, *d;
    caller = caller_open("a");
    struct request request =
        product_of((struct view){0}, (struct view){0}, stack_of(1, 2, cols, &d));
    struct view *view = &request.compute.views[OPERAND_C];
    *view = stack_of(1, 2, cols * stride, &c);
    view->matrix.cols = cols;
    view->matrix.col_stride = stride;
    request.compute.terms.beta = 1;
    rig.fake.skips_copies = true;
    const uint64_t launches = rig.fake.lanes[LANE_UPLOAD].submitted;
    ck_assert_int_eq(caller_ask(caller, request)->status, STATUS_OK);
    ck_assert_uint_ge(rig.fake.lanes[LANE_UPLOAD].submitted - launches, 5);
    ck_assert_uint_le(rig.fake.longest_ns, FAKE_QUANTUM_NS + 1);
}
END_TEST

START_TEST(a_large_tensor_is_cleared_in_short_pieces)
{
    rig.fake.skips_products = rig.fake.skips_copies = true;
    caller_tensor(caller_open("a"), 4096, 8192);
    ck_assert_uint_le(rig.fake.longest_ns, FAKE_QUANTUM_NS + 1);
}
END_TEST

START_TEST(a_piece_of_a_transposing_copy_reads_whole_lines)
{
    const int64_t length = 1 << 22;
    const struct move move = {.copy = {{UNPLACED, ELEMENT_INT8, 1, 64, length, 0, length, 1},
                                       {UNPLACED, ELEMENT_INT8, 1, 64, length, 0, 1, 64}},
                              .element_ns = 0.025};
    const struct placement placement = {&(struct plan){.device = &rig.fake.device},
                                        .addresses = (char *[]){UNPLACED}};
    struct step step;
    pieces_peek(&placement, &move, &(struct cursor){0}, &step);
    ck_assert_int_eq(step.copy.from.rows, 64);
    ck_assert_uint_le(step.cost_ns, FAKE_QUANTUM_NS);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("steps");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, a_long_ragged_product_is_right_and_runs_in_short_launches, 0, 16);
    tcase_add_loop_test(cases, bad_sizes_of_a_long_product_are_refused_before_anything_is_written,
                        0, 2);
    tcase_add_loop_test(cases, a_neighbour_does_not_wait_for_a_long_ragged_product, RAGGED_M,
                        RAGGED_COUNT);
    tcase_add_loop_test(cases, a_deadline_ends_a_long_ragged_product_between_steps, RAGGED_M,
                        RAGGED_COUNT);
    tcase_add_loop_test(cases, long_rows_are_copied_in_short_pieces, 0, 2);
    tcase_add_test(cases, a_large_tensor_is_cleared_in_short_pieces);
    tcase_add_test(cases, a_piece_of_a_transposing_copy_reads_whole_lines);
    return suite;
}
