/* Packing strided matrices into a stream and back, in pieces that end anywhere. */
#include <stdlib.h>
#include <string.h>

#include "client/lib/stream.h"
#include "tests/support/main.h"
#include "tests/support/sample.h"

enum {
    OPERANDS = 3,
    ROUNDS = 300
};

static struct request *make_request(void)
{
    return sample_allocate(1, sizeof(struct request) + OPERANDS * sizeof(struct operand));
}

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
static struct sample as_sent(const struct operand *operand, const struct sample *sample,
                             uint8_t *stream)
{
    struct sample sent = {.matrix = sample->matrix};
    sent.matrix.data = stream + operand->place.offset_bytes;
    sent.matrix.group_stride = operand->view.group_stride;
    sent.matrix.row_stride = operand->view.row_stride;
    sent.matrix.col_stride = operand->view.col_stride;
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
        struct request *request = make_request();
        struct sample samples[OPERANDS];
        for (int i = 0; i < OPERANDS; i++) {
            draw_sample(&samples[i], &random, LAYOUT_COUNT);
            stream_add_input(request, &request->operands[i], &samples[i].matrix,
                             STREAM_ALIGN_BYTES);
        }
        uint8_t *stream = sample_allocate(request->input_bytes, 1);
        while (request->sent_bytes < request->input_bytes)
            stream_read(request, stream + request->sent_bytes,
                        draw_piece(&random, request->input_bytes - request->sent_bytes));
        for (int i = 0; i < OPERANDS; i++) {
            const struct sample sent = as_sent(&request->operands[i], &samples[i], stream);
            require(request->operands[i].place.offset_bytes % 16 == 0, "round %d", round);
            require(sample_same_bits(&sent, &samples[i]), "round %d, operand %d", round, i);
            sample_fini(&samples[i]);
        }
        free(stream);
        free(request);
    }
}
END_TEST

START_TEST(output_fills_its_view_and_nothing_else)
{
    struct random random = {random_test_seed()};
    for (int round = 0; round < ROUNDS; round++) {
        struct request *request = make_request();
        struct sample d;
        draw_sample(&d, &random, LAYOUT_OUTPUT_COUNT);
        stream_set_output(request, request->operands, &d.matrix);
        uint8_t *stream = sample_allocate(request->output_bytes, 1);
        const struct sample sent = as_sent(request->operands, &d, stream);
        matrix_copy(&sent.matrix, &d.matrix);
        sample_spoil(&d);
        while (request->received_bytes < request->output_bytes)
            stream_write(request, stream + request->received_bytes,
                         draw_piece(&random, request->output_bytes - request->received_bytes));
        require(sample_same_bits(&sent, &d) && sample_is_guarded(&d), "round %d", round);
        sample_fini(&d);
        free(stream);
        free(request);
    }
}
END_TEST

START_TEST(a_repeated_row_is_sent_once_and_columns_stay_columns)
{
    float values[64];
    struct request *request = make_request();
    const struct matrix repeated = {values, ELEMENT_F32, 1, 1000000, 3, 0, 0, 1};
    const struct matrix columns = {values, ELEMENT_F32, 1, 4, 5, 0, 1, 8};
    stream_add_input(request, &request->operands[0], &repeated, STREAM_ALIGN_BYTES);
    stream_add_input(request, &request->operands[1], &columns, STREAM_ALIGN_BYTES);
    ck_assert_uint_eq(request->input_bytes, 16 + sizeof(float[4][5]));
    ck_assert_int_eq(request->operands[0].view.row_stride, 0);
    ck_assert_int_eq(request->operands[1].view.row_stride, 1);
    ck_assert_int_eq(request->operands[1].view.col_stride, 4);
    free(request);
}
END_TEST

Suite *test_suite(void)
{
    Suite *suite = suite_create("stream");
    TCase *cases = tcase_create("stream");
    tcase_set_timeout(cases, 60);
    tcase_add_test(cases, inputs_of_any_layout_arrive_whole);
    tcase_add_test(cases, output_fills_its_view_and_nothing_else);
    tcase_add_test(cases, a_repeated_row_is_sent_once_and_columns_stay_columns);
    suite_add_tcase(suite, cases);
    return suite;
}
