/* Fails each allocation of a request in turn. The linker sends the core's allocations here. */
#include <stdlib.h>

#include "daemon/io/link/records.h"
#include "tests/unit/core/caller.h"

enum {
    MOST_LIVE = 4096,
    SIDE = 8,
    LISTED = 20
};

/* Volatile, since a compiler takes it that malloc changes none of them. */
static void *volatile live[MOST_LIVE];
static volatile size_t live_count;
static volatile long countdown = -1;
static volatile bool tracking;

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's names.
void *__real_realloc(void *data, size_t size), __real_free(void *data);
void *__real_calloc(size_t count, size_t size);
void *__wrap_malloc(size_t size), *__wrap_calloc(size_t count, size_t size);
void *__wrap_realloc(void *data, size_t size), __wrap_free(void *data);

static void *remember(void *data)
{
    if (tracking && data && live_count < MOST_LIVE)
        live[live_count++] = data;
    return data;
}

static void forget(const void *data)
{
    for (size_t i = live_count; i-- > 0;)
        if (live[i] == data)
            live[i] = live[--live_count];
}

__attribute__((used)) void *__wrap_realloc(void *data, size_t size)
{
    if (countdown-- == 0)
        return NULL;
    forget(data);
    return remember(__real_realloc(data, size));
}

__attribute__((used)) void *__wrap_malloc(size_t size)
{
    return __wrap_realloc(NULL, size);
}

__attribute__((used)) void *__wrap_calloc(size_t count, size_t size)
{
    return countdown-- == 0 ? NULL : remember(__real_calloc(count, size));
}

__attribute__((used)) void __wrap_free(void *data)
{
    forget(data);
    __real_free(data);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)

static struct caller *caller;
static struct view weight, tensor, region;
static struct checkpoint content;
static float ones[SIDE * SIDE];

static struct request with_input(struct request request, uint32_t size_bytes)
{
    request.payload = ones;
    request.input_bytes = request.payload_bytes = size_bytes;
    return request;
}

static struct request product_on_a_set(void)
{
    return with_input(product_of(view_in_stream(SIDE, SIDE), weight, tensor), sizeof ones);
}

static struct request product_on_a_repack(void)
{
    return product_of(view_window(tensor, 0, 0, SIDE, 3), view_window(weight, 0, 1, 3, 3),
                      view_in_stream(SIDE, 3));
}

static struct request product_on_a_list(void)
{
    static struct view list[LISTED];
    struct request request =
        product_of(view_window(tensor, 0, 0, SIDE, 1), (struct view){0}, view_in_stream(SIDE, 1));
    for (int i = 0; i < LISTED; i++)
        list[i] = view_window(weight, 0, i, 1, 1);
    request.compute.terms.ragged = RAGGED_M;
    request.compute.views[OPERAND_B].list = list;
    request.compute.listed_count = request.compute.views[OPERAND_B].listed_count = LISTED;
    request.compute.views[OPERAND_SIZES] = view_window(region, 0, 0, 1, LISTED);
    request.compute.views[OPERAND_SIZES].matrix.type = ELEMENT_INT32;
    return request;
}

static struct request mlp_on_a_set(void)
{
    struct request request = {.kind = REQUEST_COMPUTE,
                              .compute = {.terms.kind = PLAN_MLP, .first = OPERAND_UP}};
    for (enum operand operand = OPERAND_UP; operand <= OPERAND_DOWN; operand++)
        *compute_view(&request.compute, operand) = weight;
    *compute_view(&request.compute, OPERAND_TOKENS) = region;
    *compute_view(&request.compute, OPERAND_Y) = tensor;
    return request;
}

static struct request topk_on_a_set(void)
{
    struct request request = product_of(region, weight, view_window(tensor, 0, 0, SIDE, 1));
    request.compute.terms.kind = PLAN_TOPK;
    request.compute.views[OPERAND_BEST] = view_in_stream(SIDE, 1);
    request.compute.views[OPERAND_BEST].matrix.type = ELEMENT_INT64;
    return request;
}

static struct request refused_write(void)
{
    return product_of(view_window(region, 0, 0, 1, 2), weight, tensor);
}

static struct request large_tensor(void)
{
    return tensor_of(8 << 20);
}

static struct request new_region(void)
{
    return (struct request){.kind = REQUEST_REGION_CREATE, .size_bytes = 1};
}

static struct request transfer(enum request_kind kind, struct view inside)
{
    return (struct request){.kind = kind, .transfer = {inside.place, region.place, sizeof ones}};
}

static struct request tensor_write(void)
{
    return transfer(REQUEST_TENSOR_WRITE, tensor);
}

static struct request set_read(void)
{
    return transfer(REQUEST_TENSOR_READ, weight);
}

static struct request set_put(void)
{
    checkpoint_add(&content, "", 0, &(struct shape){ELEMENT_F32, 1, {SIDE}}, &(struct error){0});
    return with_input(
        (struct request){.kind = REQUEST_SET_PUT, .set = {{"v", 1}, .content = &content}},
        SIDE * sizeof(float));
}

static struct request set_append(void)
{
    checkpoint_add(&content, "", 0, &(struct shape){ELEMENT_F32, 2, {1, SIDE}}, &(struct error){0});
    return with_input(
        (struct request){.kind = REQUEST_SET_APPEND, .set = {{"w", 1}, .content = &content}},
        SIDE * sizeof(float));
}

static struct request set_open(void)
{
    return (struct request){.kind = REQUEST_SET_OPEN, .set.name = {"w", 1}};
}

static struct request set_list(void)
{
    return (struct request){.kind = REQUEST_SET_LIST};
}

static struct request set_tensors(void)
{
    return (struct request){.kind = REQUEST_SET_TENSORS, .page = {weight.place, .count = 9}};
}

static struct request set_warm(void)
{
    return (struct request){.kind = REQUEST_SET_WARM, .set.name = {"w", 1}};
}

static struct request (*const requests[])(void) = {
    product_on_a_set, product_on_a_repack, product_on_a_list,
    mlp_on_a_set,     refused_write,       large_tensor,
    new_region,       tensor_write,        set_read,
    set_put,          set_append,          set_open,
    set_list,         set_tensors,         set_warm,
    topk_on_a_set};

static void check_for_leaks(void)
{
    require(live_count == 0, "%zu blocks were leaked", live_count);
    tracking = true;
}

static void begin(void)
{
    float *unused;
    rig_restart(check_for_leaks);
    caller = caller_open("a");
    weight = caller_put(caller, "w", SIDE, SIDE, ones);
    tensor = caller_tensor(caller, SIDE, SIDE);
    region = caller_region(caller, SIDE, SIDE, &unused);
}

/* As caller_ask, for a dense product of plain matrices. */
static const struct answer *ask_by_record(struct caller *asker, struct request request)
{
    struct {
        struct record_head head;
        struct record_problem problem;
        struct record_view views[OPERAND_COUNT];
    } message = {.problem = {++asker->last_id, request.input_bytes, .alpha = 1,
                             .payload_bytes = request.payload_bytes}};
    struct record_view *next = message.views;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        const struct view *view = &request.compute.views[operand];
        message.problem.operands |= (uint32_t)view->given << operand;
        if (view->given)
            *next++ = (struct record_view){.handle = view->place.handle ? view->place.handle
                                                                        : RECORD_STREAM,
                                           .offset_bytes = view->place.offset_bytes,
                                           .row_stride = view->matrix.row_stride,
                                           .col_stride = 1,
                                           .rows = (int32_t)view->matrix.rows,
                                           .cols = (int32_t)view->matrix.cols,
                                           .type = ELEMENT_F32};
    }
    const struct incoming incoming = {&message, request.payload,
                                      (size_t)((char *)next - (char *)&message),
                                      request.payload_bytes};
    struct answer *answer = &asker->answers[asker->last_id % CALLER_ANSWERS];
    answer->status = STATUS_PENDING;
    require(!records_serve(asker->session, &incoming, &(struct error){0}), "a malformed record");
    caller_settle(asker);
    return answer;
}

static const struct answer *(*ask)(struct caller *, struct request);

/* False when the request makes no more allocations than that. */
static bool fail_allocation(struct request (*make)(void), long nth)
{
    begin();
    const struct request request = make();
    const int usual = make == refused_write ? STATUS_INVALID : STATUS_OK;
    spares_fini(&caller->session->all->spares); /* So that its job is allocated too. */
    countdown = nth;
    const int status = ask(caller, request)->status;
    const bool failed = countdown < 0;
    countdown = -1;
    checkpoint_fini(&content);
    if (caller->session->ending.status == STATUS_NO_MEMORY)
        return failed;
    require(status == usual || (failed && status == STATUS_NO_MEMORY), "status %d at %ld", status,
            nth);
    require(ask(caller, make())->status == usual, "it fails again after allocation %ld", nth);
    checkpoint_fini(&content);
    const struct tenant_stats total = rig_stats().total;
    require(total.open_requests == 0 && total.used_bytes[RESOURCE_FLIGHT] == 0, "it holds on");
    return failed;
}

static void fail_each_allocation(struct request (*make)(void))
{
    long nth = 0;
    while (fail_allocation(make, nth))
        nth++;
    rig_restart(check_for_leaks);
    tracking = false;
    ck_assert_int_gt(nth, 0);
}

START_TEST(a_request_survives_the_failure_of_any_allocation_and_leaks_nothing)
{
    ask = caller_ask;
    fail_each_allocation(requests[_i]);
}
END_TEST

static struct request (*const products[])(void) = {product_on_a_set, product_on_a_repack,
                                                   refused_write};

START_TEST(a_record_survives_the_failure_of_any_allocation_and_leaks_nothing)
{
    ask = ask_by_record;
    fail_each_allocation(products[_i]);
}
END_TEST

START_TEST(a_repeated_record_allocates_nothing)
{
    begin();
    ck_assert_int_eq(ask_by_record(caller, products[_i]())->status, STATUS_OK);
    countdown = 0;
    const int status = ask_by_record(caller, products[_i]())->status;
    const bool allocated = countdown < 0;
    countdown = -1;
    rig_restart(check_for_leaks);
    tracking = false;
    ck_assert(status == STATUS_OK && !allocated);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("allocation");
    TCase *cases = rig_cases(suite);
    tcase_add_loop_test(cases, a_request_survives_the_failure_of_any_allocation_and_leaks_nothing,
                        0, sizeof requests / sizeof *requests);
    tcase_add_loop_test(cases, a_record_survives_the_failure_of_any_allocation_and_leaks_nothing, 0,
                        sizeof products / sizeof *products);
    tcase_add_loop_test(cases, a_repeated_record_allocates_nothing, 0, 2);
    return suite;
}
