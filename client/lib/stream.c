#include "client/lib/stream.h"

#include <string.h>

#include "client/lib/clock.h"

enum direction {
    PACK,
    UNPACK
};

struct matrix stream_bytes(const void *data, uint64_t size_bytes)
{
    return (struct matrix){.data = (void *)data,
                           .type = ELEMENT_UINT8,
                           .groups = 1,
                           .rows = 1,
                           .cols = (int64_t)size_bytes,
                           .col_stride = 1};
}

static void lay_out(struct operand *operand, const struct matrix *matrix, uint64_t offset_bytes)
{
    struct matrix distinct = *matrix;
    distinct.groups = matrix->group_stride ? matrix->groups : 1;
    distinct.rows = matrix->row_stride ? matrix->rows : 1;
    distinct.cols = matrix->col_stride ? matrix->cols : 1;
    const bool column_major = matrix_is_column_major(&distinct);
    const struct matrix packed = matrix_packed(&distinct, column_major, 1);
    operand->matrix = column_major ? matrix_transposed(&distinct) : distinct;

    operand->view.group_stride = packed.group_stride;
    operand->view.row_stride = distinct.rows == matrix->rows ? packed.row_stride : 0;
    operand->view.col_stride = distinct.cols == matrix->cols ? packed.col_stride : 0;
    operand->place.base_case = GEMMD__WIRE__PLACE__BASE_STREAM;
    operand->place.stream = true;
    operand->place.offset_bytes = offset_bytes;
}

void stream_add_input(struct request *request, struct operand *operand, const struct matrix *matrix,
                      uint64_t align_bytes)
{
    lay_out(operand, matrix, round_up(request->input_bytes, align_bytes));
    request->input_bytes = operand->place.offset_bytes + matrix_bytes(&operand->matrix);
}

void stream_set_output(struct request *request, struct operand *operand,
                       const struct matrix *matrix)
{
    lay_out(operand, matrix, 0);
    request->output = operand;
    request->output_bytes = matrix_bytes(&operand->matrix);
}

static bool is_packed(const struct matrix *matrix)
{
    return (matrix->cols == 1 || matrix->col_stride == 1) &&
           (matrix->rows == 1 || matrix->row_stride == matrix->cols) &&
           (matrix->groups == 1 || matrix->group_stride == matrix->rows * matrix->cols);
}

static void copy_bytes(uint8_t *strided, uint8_t *packed, uint64_t size_bytes,
                       enum direction direction)
{
    memcpy(direction == PACK ? packed : strided, direction == PACK ? strided : packed, size_bytes);
}

/* Copies the largest regular piece that starts the range: whole rows, else part of a row, else part
 * of an element. Gives its size. */
static uint64_t copy_piece(const struct matrix *matrix, uint64_t offset_bytes, uint8_t *packed,
                           uint64_t size_bytes, enum direction direction)
{
    const uint64_t size = element_size(matrix->type), within = offset_bytes % size;
    const int64_t index = (int64_t)(offset_bytes / size), count = (int64_t)(size_bytes / size);
    const int64_t line = index / matrix->cols, col = index % matrix->cols;
    const int64_t row = line % matrix->rows;
    const struct matrix group = matrix_group(matrix, line / matrix->rows);
    struct matrix piece = matrix_window(&group, row, col, 1, 1);
    if (within || count == 0) {
        size_bytes = least(size_bytes, size - within);
        copy_bytes((uint8_t *)piece.data + within, packed, size_bytes, direction);
        return size_bytes;
    }
    piece.cols = (int64_t)least(count, matrix->cols - col);
    if (piece.cols == matrix->cols)
        piece.rows = (int64_t)least(count / matrix->cols, matrix->rows - row);
    struct matrix flat = matrix_packed(&piece, false, 1);
    flat.data = packed;
    matrix_copy(direction == PACK ? &flat : &piece, direction == PACK ? &piece : &flat);
    return matrix_bytes(&piece);
}

/* The range is of the matrix's elements, taken row by row. */
static void copy_range(const struct matrix *matrix, uint64_t offset_bytes, uint8_t *packed,
                       uint64_t size_bytes, enum direction direction)
{
    if (is_packed(matrix)) {
        copy_bytes((uint8_t *)matrix->data + offset_bytes, packed, size_bytes, direction);
        return;
    }
    for (uint64_t done = 0; done < size_bytes;)
        done +=
            copy_piece(matrix, offset_bytes + done, packed + done, size_bytes - done, direction);
}

void stream_read(struct request *request, uint8_t *to, uint64_t size_bytes)
{
    const uint64_t end_bytes = request->sent_bytes + size_bytes;
    while (request->sent_bytes < end_bytes) {
        const struct operand *operand = &request->operands[request->input_cursor];
        const uint64_t at = request->sent_bytes, start = operand->place.offset_bytes;
        const uint64_t end = start + matrix_bytes(&operand->matrix);
        if (!operand->matrix.data || operand == request->output || at >= end) {
            request->input_cursor++;
            continue;
        }
        const uint64_t count = least(at < start ? start : end, end_bytes) - at;
        if (at < start)
            memset(to, 0, count);
        else
            copy_range(&operand->matrix, at - start, to, count, PACK);
        to += count;
        request->sent_bytes += count;
    }
}

void stream_write(struct request *request, const uint8_t *from, uint64_t size_bytes)
{
    if (size_bytes == 0)
        return;
    copy_range(&request->output->matrix, request->received_bytes, (uint8_t *)from, size_bytes,
               UNPACK);
    request->received_bytes += size_bytes;
}
