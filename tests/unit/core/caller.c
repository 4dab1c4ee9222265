#include "tests/unit/core/caller.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_CALLERS = 32,
    REPLIES = 16
};

struct rig rig;
static struct caller *callers[MAX_CALLERS];
static size_t caller_count;

static void set_up(void)
{
    rig_init(&rig);
}

static void tear_down(void)
{
    while (caller_count) {
        caller_close(callers[--caller_count]);
        free(callers[caller_count]);
    }
    rig_fini(&rig);
}

void rig_restart(void (*between)(void))
{
    tear_down();
    between();
    set_up();
}

TCase *rig_cases(Suite *suite)
{
    TCase *cases = tcase_create("rig");
    tcase_add_checked_fixture(cases, set_up, tear_down);
    tcase_set_timeout(cases, 120);
    suite_add_tcase(suite, cases);
    return cases;
}

struct caller *caller_open(const char *tenant)
{
    struct session_options options = {.local = true};
    struct error error;
    struct caller *caller = callers[caller_count++] = calloc(1, sizeof *caller);
    snprintf(options.identity.tenant, sizeof options.identity.tenant, "%s", tenant);
    require(caller && !core_open_session(rig.core, &options, &caller->session, &error),
            "no session");
    return caller;
}

void caller_close(struct caller *caller)
{
    if (caller->session)
        core_close_session(caller->session);
    caller->session = NULL;
}

struct answer *caller_send(struct caller *caller, struct request request)
{
    request.id = ++caller->last_id;
    struct answer *answer = &caller->answers[request.id % CALLER_ANSWERS];
    *answer = (struct answer){.status = STATUS_PENDING};
    session_hear(caller->session, caller->received_bytes);
    core_dispatch(caller->session, &request);
    return answer;
}

void caller_cancel(struct caller *caller, const struct answer *answer)
{
    const struct request cancel = {.kind = REQUEST_CANCEL,
                                   .id = (uint64_t)(answer - caller->answers)};
    core_dispatch(caller->session, &cancel);
}

static void take_reply(struct caller *caller, const struct reply *reply)
{
    struct answer *answer = &caller->answers[reply->id % CALLER_ANSWERS];
    caller->received_bytes += reply->payload_bytes;
    if (reply->kind == REPLY_CREDIT)
        answer->credit_bytes = reply->credit_bytes;
    if (reply->kind != REPLY_RESULT)
        return;
    require(answer->status == STATUS_PENDING, "request %lu ended twice", reply->id);
    if (reply->error)
        answer->error = *reply->error;
    else
        answer->handle = reply->result->handle;
    answer->status = (int)answer->error.status;
    answer->ended_ns = rig.now_ns;
    caller->ended_count++;
}

void caller_read(struct caller *caller)
{
    struct reply replies[REPLIES];
    for (size_t count; (count = outbox_collect(caller->session, replies, REPLIES, false));) {
        for (size_t i = 0; i < count; i++)
            take_reply(caller, &replies[i]);
        session_release_replies(caller->session);
        session_hear(caller->session, caller->received_bytes);
    }
}

void caller_settle(struct caller *caller)
{
    uint64_t before;
    do {
        before = caller->ended_count;
        rig_settle(&rig);
        caller_read(caller);
    } while (caller->ended_count != before);
}

const struct answer *caller_ask(struct caller *caller, struct request request)
{
    const struct answer *answer = caller_send(caller, request);
    caller_settle(caller);
    return answer;
}

struct view view_in_stream(int64_t rows, int64_t cols)
{
    return (struct view){.given = true,
                         .matrix = {NULL, ELEMENT_F32, 1, rows, cols, 0, cols, 1},
                         .place.kind = PLACE_STREAM};
}

struct view view_window(struct view view, int64_t row, int64_t col, int64_t rows, int64_t cols)
{
    view.place.offset_bytes +=
        (uint64_t)(row * view.matrix.row_stride + col * view.matrix.col_stride) * sizeof(float);
    view.matrix.rows = rows;
    view.matrix.cols = cols;
    return view;
}

static struct view create(struct caller *caller, struct request request, int64_t rows, int64_t cols)
{
    const struct answer *answer = caller_ask(caller, request);
    require(answer->status == STATUS_OK, "status %d: %s", answer->status, answer->error.message);
    struct view view = view_in_stream(rows, cols);
    view.place = (struct place){.kind = PLACE_HANDLE, .handle = answer->handle};
    return view;
}

struct view caller_tensor(struct caller *caller, int64_t rows, int64_t cols)
{
    const struct request request = {.kind = REQUEST_TENSOR_CREATE,
                                    .shape = {ELEMENT_F32, 2, {rows, cols}}};
    return create(caller, request, rows, cols);
}

struct view caller_region(struct caller *caller, int64_t rows, int64_t cols, float **data)
{
    const struct request request = {.kind = REQUEST_REGION_CREATE,
                                    .size_bytes = (uint64_t)(rows * cols) * sizeof(float)};
    const struct view view = create(caller, request, rows, cols);
    *data = (float *)handles_find(&caller->session->handles, view.place.handle)->data;
    return view;
}

struct view caller_put(struct caller *caller, const char *name, int64_t rows, int64_t cols,
                       const float *values)
{
    struct checkpoint content = {0};
    struct error error;
    checkpoint_add(&content, "", 0, &(struct shape){ELEMENT_F32, 2, {rows, cols}}, &error);
    const struct request request = {
        .kind = REQUEST_SET_PUT,
        .input_bytes = content.size_bytes,
        .payload = values,
        .payload_bytes = (uint32_t)content.size_bytes,
        .set = {.name = {name, strlen(name)}, .content = &content, .publish = true}};
    return create(caller, request, rows, cols);
}

struct request product_of(struct view a, struct view b, struct view d)
{
    return (struct request){
        .kind = REQUEST_COMPUTE,
        .compute = {.views = {[OPERAND_A] = a, [OPERAND_B] = b, [OPERAND_D] = d},
                    .terms.alpha = 1}};
}

struct request zeros_of(int64_t size_bytes)
{
    return product_of((struct view){0}, (struct view){0}, view_in_stream(size_bytes / 256, 64));
}

struct request tensor_of(int64_t size_bytes)
{
    return (struct request){.kind = REQUEST_TENSOR_CREATE,
                            .shape = {ELEMENT_INT8, 1, {size_bytes}}};
}

struct stats rig_stats(void)
{
    struct stats stats;
    require(core_stats(rig.core, NULL, &stats), "no stats");
    free(stats.tenants);
    stats.tenants = NULL;
    return stats;
}
