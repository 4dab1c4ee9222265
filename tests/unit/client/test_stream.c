/* Packing strided matrices into a stream and back, in pieces that end anywhere. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/memory/crew.h"
#include "client/lib/memory/stream.h"
#include "tests/support/main.h"
#include "tests/support/sample.h"

enum {
    OPERANDS = 3,
    ROUNDS = 300
};

static void draw_sample(struct sample *sample, struct random *random, enum layout layout_count)
{
    static const enum element types[] = {ELEMENT_INT8, ELEMENT_BF16, ELEMENT_F32, ELEMENT_F64};
    const struct matrix shape = {.type = random_pick(random, types),
                                 .groups = random_between(random, 1, 3),
                                 .rows = random_between(random, 1, 9),
                                 .cols = random_between(random, 1, 9)};
    sample_init(sample, &shape, (enum layout)random_between(random, 0, layout_count - 1));
    sample_fill(sample, random, false);
}

/* The matrix that the daemon would find in the stream. */
static struct sample as_sent(const struct binding *binding, const struct sample *sample,
                             uint8_t *stream)
{
    struct sample sent = {.matrix = sample->matrix};
    sent.matrix.data = stream + binding->place.offset_bytes;
    sent.matrix.group_stride = binding->view.group_stride;
    sent.matrix.row_stride = binding->view.row_stride;
    sent.matrix.col_stride = binding->view.col_stride;
    return sent;
}

static uint64_t draw_piece(struct random *random, uint64_t left_bytes)
{
    const uint64_t size_bytes = random_between(random, 1, random_one_in(random, 2) ? 9 : 300);
    return size_bytes < left_bytes ? size_bytes : left_bytes;
}

START_TEST(inputs_of_any_layout_arrive_whole)
{
    struct random random = {random_test_seed()};
    for (int round = 0; round < ROUNDS; round++) {
        struct streams streams = {0};
        struct binding bindings[OPERANDS] = {0};
        struct sample samples[OPERANDS];
        for (int i = 0; i < OPERANDS; i++) {
            draw_sample(&samples[i], &random, LAYOUT_COUNT);
            stream_add_input(&streams, &bindings[i], &samples[i].matrix, STREAM_ALIGN_BYTES);
        }
        uint8_t *stream = sample_allocate(streams.input_bytes, 1);
        while (streams.sent_bytes < streams.input_bytes)
            stream_read(&streams, stream + streams.sent_bytes,
                        draw_piece(&random, streams.input_bytes - streams.sent_bytes));
        for (int i = 0; i < OPERANDS; i++) {
            const struct sample sent = as_sent(&bindings[i], &samples[i], stream);
            require(bindings[i].place.offset_bytes % 16 == 0, "round %d", round);
            require(sample_same_bits(&sent, &samples[i]), "round %d, operand %d", round, i);
            sample_fini(&samples[i]);
        }
        free(stream);
    }
}
END_TEST

START_TEST(output_fills_its_view_and_nothing_else)
{
    struct random random = {random_test_seed()};
    for (int round = 0; round < ROUNDS; round++) {
        struct streams streams = {0};
        struct binding bindings[OPERANDS] = {0};
        struct sample d;
        draw_sample(&d, &random, LAYOUT_OUTPUT_COUNT);
        stream_add_output(&streams, bindings, &d.matrix);
        uint8_t *stream = sample_allocate(streams.output_bytes, 1);
        const struct sample sent = as_sent(bindings, &d, stream);
        matrix_copy(&sent.matrix, &d.matrix);
        sample_spoil(&d);
        while (streams.received_bytes < streams.output_bytes)
            stream_write(&streams, stream + streams.received_bytes,
                         draw_piece(&random, streams.output_bytes - streams.received_bytes));
        require(sample_same_bits(&sent, &d) && sample_is_guarded(&d), "round %d", round);
        sample_fini(&d);
        free(stream);
    }
}
END_TEST

/* One crew makes many copies, and is dismissed in between. */
START_TEST(a_crew_copies_whole_streams_both_ways)
{
    struct random random = {random_test_seed()};
    struct crew crew = {0};
    for (int layout = 0; layout < LAYOUT_OUTPUT_COUNT; layout++) {
        const struct matrix shape = {.type = ELEMENT_F64,
                                     .groups = 2,
                                     .rows = 211,
                                     .cols = random_between(&random, 200, 400)};
        struct streams in = {0}, out = {0};
        struct binding bindings[OPERANDS] = {0};
        struct sample small, large;
        draw_sample(&small, &random, LAYOUT_COUNT);
        sample_init(&large, &shape, (enum layout)layout);
        sample_fill(&large, &random, false);
        stream_add_input(&in, &bindings[0], &small.matrix, STREAM_ALIGN_BYTES);
        stream_add_input(&in, &bindings[1], &large.matrix, STREAM_ALIGN_BYTES);
        uint8_t *stream = sample_allocate(in.input_bytes, 1);
        stream_read_all(&in, stream, &crew);
        const struct sample first = as_sent(&bindings[0], &small, stream);
        const struct sample second = as_sent(&bindings[1], &large, stream);
        require(sample_same_bits(&first, &small) && sample_same_bits(&second, &large), "layout %d",
                layout);

        sample_spoil(&large);
        stream_add_output(&out, &bindings[2], &large.matrix);
        stream_write_all(&out, second.matrix.data, &crew);
        require(sample_same_bits(&second, &large) && sample_is_guarded(&large), "layout %d",
                layout);
        if (layout % 2)
            crew_dismiss(&crew);
        sample_fini(&small);
        sample_fini(&large);
        free(stream);
    }
    crew_dismiss(&crew);
}
END_TEST

START_TEST(a_repeated_row_is_sent_once_and_columns_stay_columns)
{
    float values[64];
    struct streams streams = {0};
    struct binding bindings[OPERANDS] = {0};
    const struct matrix repeated = {values, ELEMENT_F32, 1, 1000000, 3, 0, 0, 1};
    const struct matrix columns = {values, ELEMENT_F32, 1, 4, 5, 0, 1, 8};
    stream_add_input(&streams, &bindings[0], &repeated, STREAM_ALIGN_BYTES);
    stream_add_input(&streams, &bindings[1], &columns, STREAM_ALIGN_BYTES);
    ck_assert_uint_eq(streams.input_bytes, 16 + sizeof(float[4][5]));
    ck_assert_int_eq(bindings[0].view.row_stride, 0);
    ck_assert_int_eq(bindings[1].view.row_stride, 1);
    ck_assert_int_eq(bindings[1].view.col_stride, 4);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stream");
    TCase *cases = tcase_create("stream");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, inputs_of_any_layout_arrive_whole);
    tcase_add_test(cases, output_fills_its_view_and_nothing_else);
    tcase_add_test(cases, a_crew_copies_whole_streams_both_ways);
    tcase_add_test(cases, a_repeated_row_is_sent_once_and_columns_stay_columns);
    suite_add_tcase(suite, cases);
    return suite;
}
