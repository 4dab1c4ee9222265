/* Kept weights, as a client that speaks the protocol itself may misuse them. */
#include "tests/support/raw.h"

struct layer {
    struct raw raw;
    struct raw_product views; /* Of one element each. */
    Gemmd__Wire__Weight described, kept;
    Gemmd__Wire__Layer mlp;
};

static void begin(struct layer *layer)
{
    raw_open(&layer->raw, &shared_daemon, TRANSPORT_RINGS);
    raw_product_init(&layer->views, 1, 1, 1, raw_tensor(&layer->raw, 1), 0);
    gemmd__wire__weight__init(&layer->described);
    gemmd__wire__weight__init(&layer->kept);
    gemmd__wire__layer__init(&layer->mlp);
    layer->described.view = &layer->views.b;
    const struct outcome kept = raw_call(&layer->raw, raw_request(KEEP, &layer->described), NULL);
    assert_outcome(kept, GEMMD_OK, "");
    layer->kept.kept = kept.handle;
    layer->mlp.up = layer->mlp.down = &layer->kept;
    layer->mlp.x = &layer->views.a;
    layer->mlp.y = &layer->views.d;
}

static struct outcome run(struct layer *layer)
{
    return raw_call(&layer->raw, raw_request(MLP, &layer->mlp), NULL);
}

static void close_handle(struct layer *layer, uint64_t handle)
{
    Gemmd__Wire__Close close = GEMMD__WIRE__CLOSE__INIT;
    close.handle = handle;
    assert_outcome(raw_call(&layer->raw, raw_request(CLOSE, &close), NULL), GEMMD_OK, "");
}

START_TEST(a_kept_weight_serves_until_it_or_its_tensor_is_closed)
{
    struct layer layer;
    begin(&layer);
    assert_outcome(run(&layer), GEMMD_OK, "");
    close_handle(&layer, _i ? layer.kept.kept : layer.views.b_place.handle);
    assert_outcome(run(&layer), GEMMD_NOT_FOUND, _i ? "not a kept weight's" : "which is not open");
    raw_close(&layer.raw);
}
END_TEST

START_TEST(its_handle_and_those_of_memory_do_not_mix)
{
    struct layer layer;
    begin(&layer);
    assert_outcome(raw_call(&layer.raw, raw_read(layer.kept.kept, 0, 8), NULL), GEMMD_NOT_FOUND,
                   "which is not open");
    assert_outcome(raw_call(&layer.raw, raw_request(KEEP, &layer.kept), NULL), GEMMD_INVALID,
                   "cannot be kept again");
    layer.kept.view = &layer.views.b;
    assert_outcome(run(&layer), GEMMD_INVALID, "both kept and described");
    layer.kept.view = NULL;
    layer.kept.kept = layer.views.b_place.handle;
    assert_outcome(run(&layer), GEMMD_NOT_FOUND, "not a kept weight's");
    raw_close(&layer.raw);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("kept weights");
    TCase *cases = shared_daemon_cases(suite, NULL);
    tcase_add_loop_test(cases, a_kept_weight_serves_until_it_or_its_tensor_is_closed, 0, 2);
    tcase_add_test(cases, its_handle_and_those_of_memory_do_not_mix);
    return suite;
}
