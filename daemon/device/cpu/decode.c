#include "daemon/device/cpu/decode.h"

#include "proto/problem/number.h"

/* What all the rows of a block have in common. */
struct decoder {
    const struct format_traits *format;
    struct matrix planes[PLANE_COUNT];
    int64_t block_rows, col;
    int cols;
    float global_scale, global_divisor;

    /* Its columns, as runs that share a scale. */
    int run_count;
    struct run {
        int64_t group;
        int end;
    } runs[DECODE_MOST_COLS];
};

static const char *address(const struct matrix *plane, int64_t row, int64_t col)
{
    return matrix_window(plane, row, col, 1, 1).data;
}

static float load_factor(const struct matrix *plane)
{
    return plane->type ? (float)number_load(plane->type, plane->data) : 1;
}

/* Each index is read once. Of several threads that find a bad one, the first reports it. */
static int64_t load_group(const struct decoder *decoder, int64_t col, struct coding_fault *fault)
{
    const struct matrix *indices = &decoder->planes[PLANE_G_IDX];
    const void *at = address(indices, 0, col);
    const int64_t group =
        indices->type == ELEMENT_INT32 ? *(const int32_t *)at : *(const int64_t *)at;
    const int64_t count = decoder->planes[PLANE_SCALES].cols;
    if (group >= 0 && group < count)
        return group;
    if (!__atomic_exchange_n(&fault->found, 1, __ATOMIC_RELAXED)) {
        fault->col = col;
        fault->value = group;
        fault->group_count = count;
    }
    return 0;
}

static void find_runs(struct decoder *decoder, const struct coding *coding)
{
    for (int i = 0; i < decoder->cols; i++) {
        const int64_t col = decoder->col + i;
        const int64_t group = decoder->planes[PLANE_G_IDX].type
                                  ? load_group(decoder, col, coding->fault)
                                  : col / coding->terms.block_cols;
        if (i == 0 || group != decoder->runs[decoder->run_count - 1].group)
            decoder->run_count++;
        decoder->runs[decoder->run_count - 1] = (struct run){group, i + 1};
    }
}

/* Of the code for a row, in a word that is packed along N. */
static int shift_of(const struct format_traits *format, int64_t row)
{
    const int place = (int)(row % 8);
    return 4 * (format->is_shuffled ? place / 2 + place % 2 * 4 : place);
}

/* ---- A row's codes, for each family */

static void load_bytes(const struct decoder *decoder, int64_t row, float *values)
{
    const struct matrix *data = &decoder->planes[PLANE_DATA];
    const char *first = address(data, row, decoder->col);
    char bytes[DECODE_MOST_COLS];
    for (int i = 0; i < decoder->cols; i++)
        bytes[i] = first[i * data->col_stride];
    number_convert(ELEMENT_F32, values, data->type, bytes, (size_t)decoder->cols);
}

static void load_e2m1(const struct decoder *decoder, int64_t row, float *values)
{
    static const float table[16] = {0.0f,  0.5f,  1,  1.5f,  2,  3,  4,  6,
                                    -0.0f, -0.5f, -1, -1.5f, -2, -3, -4, -6};
    const struct matrix *data = &decoder->planes[PLANE_DATA];
    const uint8_t *bytes = (const uint8_t *)address(data, row, 0);
    for (int i = 0; i < decoder->cols; i++) {
        const int64_t col = decoder->col + i;
        values[i] = table[bytes[(col >> 1) * data->col_stride] >> (col & 1) * 4 & 15];
    }
}

static void load_uint4(const struct decoder *decoder, int64_t row, float *values)
{
    const struct format_traits *format = decoder->format;
    const struct matrix *data = &decoder->planes[PLANE_DATA];
    const uint32_t *words = (const uint32_t *)address(data, row / format->packed_rows, 0);
    const int shift = shift_of(format, row);
    for (int i = 0; i < decoder->cols; i++) {
        const int64_t col = decoder->col + i;
        const uint32_t code = format->packed_rows > 1
                                  ? words[col * data->col_stride] >> shift
                                  : words[(col >> 3) * data->col_stride] >> (col & 7) * 4;
        values[i] = (float)(code & 15);
    }
}

/* ---- Rows */

static float load_zero(const struct decoder *decoder, int64_t row, int64_t group)
{
    const struct matrix *zeros = &decoder->planes[PLANE_ZEROS];
    if (!zeros->type)
        return decoder->format->codes == CODES_UINT4 ? 8 : 0;
    const uint32_t word = *(const uint32_t *)address(zeros, row / 8, group);
    return (float)((int)(word >> shift_of(decoder->format, row) & 15) +
                   decoder->format->zero_offset);
}

static float load_scale(const struct decoder *decoder, int64_t row, int64_t group)
{
    const struct matrix *scales = &decoder->planes[PLANE_SCALES];
    const float scale =
        (float)number_load(scales->type, address(scales, row / decoder->block_rows, group));
    return scale * decoder->global_scale / decoder->global_divisor;
}

static void decode_row(const struct decoder *decoder, int64_t row, float *values)
{
    static void (*const loaders[])(const struct decoder *, int64_t, float *) = {
        [CODES_BYTE] = load_bytes, [CODES_E2M1] = load_e2m1, [CODES_UINT4] = load_uint4};
    loaders[decoder->format->codes](decoder, row, values);
    int i = 0;
    for (const struct run *run = decoder->runs; run < decoder->runs + decoder->run_count; run++) {
        const float zero = load_zero(decoder, row, run->group);
        const float scale = load_scale(decoder, row, run->group);
        for (; i < run->end; i++)
            values[i] = (values[i] - zero) * scale;
    }
}

struct matrix decode_block(const struct coding *coding, const struct matrix *b, void *room)
{
    const struct coding_window window = coding_window(coding, b);
    struct decoder decoder = {.format = format_traits(coding->terms.format),
                              .block_rows = coding->terms.block_rows,
                              .col = window.col,
                              .cols = (int)window.cols};
    for (enum plane plane = 0; plane < PLANE_COUNT; plane++)
        decoder.planes[plane] = coding_plane(coding, plane, window.expert);
    decoder.global_scale = load_factor(&decoder.planes[PLANE_GLOBAL_SCALE]);
    decoder.global_divisor = load_factor(&decoder.planes[PLANE_GLOBAL_DIVISOR]);
    find_runs(&decoder, coding);

    const struct matrix lines = {room, b->type, 1, window.rows, window.cols, 0, window.cols, 1};
    for (int64_t i = 0; i < window.rows; i++) {
        float values[DECODE_MOST_COLS];
        decode_row(&decoder, window.row + i * window.row_step, values);
        number_convert(b->type, matrix_window(&lines, i, 0, 1, 1).data, ELEMENT_F32, values,
                       (size_t)window.cols);
    }
    return coding->is_transposed ? lines : matrix_transposed(&lines);
}
