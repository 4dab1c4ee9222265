#include "client/lib/memory/stream.h"

#include <string.h>

#include "client/lib/memory/crew.h"
#include "client/lib/memory/excerpt.h"
#include "client/lib/memory/sizes.h"
#include "proto/base/list.h"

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

static void lay_out(struct binding *binding, const struct matrix *matrix, uint64_t offset_bytes)
{
    struct matrix distinct = *matrix;
    distinct.groups = matrix->group_stride ? matrix->groups : 1;
    distinct.rows = matrix->row_stride ? matrix->rows : 1;
    distinct.cols = matrix->col_stride ? matrix->cols : 1;
    const bool column_major = matrix_is_column_major(&distinct);
    const struct matrix packed = matrix_packed(&distinct, column_major, 1);
    binding->copied = column_major ? matrix_transposed(&distinct) : distinct;

    binding->view.group_stride = packed.group_stride;
    binding->view.row_stride = distinct.rows == matrix->rows ? packed.row_stride : 0;
    binding->view.col_stride = distinct.cols == matrix->cols ? packed.col_stride : 0;
    binding->place.base_case = GEMMD__WIRE__PLACE__BASE_STREAM;
    binding->place.stream = true;
    binding->place.offset_bytes = offset_bytes;
}

void stream_add_input(struct streams *streams, struct binding *binding, const struct matrix *matrix,
                      uint64_t align_bytes)
{
    lay_out(binding, matrix, round_up(streams->input_bytes, align_bytes));
    if (!streams->next_input)
        streams->next_input = binding;
    streams->input_bytes = binding->place.offset_bytes + matrix_bytes(&binding->copied);
}

void stream_add_output(struct streams *streams, struct binding *binding,
                       const struct matrix *matrix)
{
    lay_out(binding, matrix, 0);
    if (!streams->first_output)
        streams->first_output = binding;
    binding->in_output = true;
    binding->output_offset_bytes = streams->output_bytes;
    streams->output_bytes += matrix_bytes(&binding->copied);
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

void stream_read(struct streams *streams, uint8_t *to, uint64_t size_bytes)
{
    const uint64_t end_bytes = streams->sent_bytes + size_bytes;
    while (streams->sent_bytes < end_bytes) {
        const struct binding *binding = streams->next_input;
        const uint64_t at = streams->sent_bytes, start = binding->place.offset_bytes;
        const uint64_t end = start + matrix_bytes(&binding->copied);
        if (!(binding->copied.data || binding->excerpt) || binding->in_output || at >= end) {
            streams->next_input++;
            continue;
        }
        const uint64_t count = least(at < start ? start : end, end_bytes) - at;
        if (at < start)
            memset(to, 0, count);
        else if (!binding->excerpt)
            copy_range(&binding->copied, at - start, to, count, PACK);
        else if (!streams->file_failure->status)
            excerpt_read(binding->excerpt, at - start, to, count, streams->file_failure);
        to += count;
        streams->sent_bytes += count;
    }
}

void stream_write(struct streams *streams, const uint8_t *from, uint64_t size_bytes)
{
    const uint64_t end_bytes = streams->received_bytes + size_bytes;
    for (const struct binding *binding = streams->first_output; streams->received_bytes < end_bytes;
         binding++) {
        const uint64_t at = streams->received_bytes, start = binding->output_offset_bytes;
        const uint64_t end = least(start + matrix_bytes(&binding->copied), end_bytes);
        if (!binding->in_output || at >= end)
            continue;
        copy_range(&binding->copied, at - start, (uint8_t *)from, end - at, UNPACK);
        from += end - at;
        streams->received_bytes = end;
    }
}

struct whole {
    struct chore chore;
    const struct streams *streams;
    uint8_t *packed;
};

static void read_piece(const struct chore *chore, uint64_t offset_bytes, uint64_t size_bytes)
{
    const struct whole *whole = container_of(chore, struct whole, chore);
    struct streams streams = *whole->streams;
    streams.sent_bytes = offset_bytes;
    stream_read(&streams, whole->packed + offset_bytes, size_bytes);
}

static void write_piece(const struct chore *chore, uint64_t offset_bytes, uint64_t size_bytes)
{
    const struct whole *whole = container_of(chore, struct whole, chore);
    struct streams streams = *whole->streams;
    streams.received_bytes = offset_bytes;
    stream_write(&streams, whole->packed + offset_bytes, size_bytes);
}

void stream_read_all(struct streams *streams, uint8_t *to, struct crew *crew)
{
    const struct whole whole = {{read_piece, streams->input_bytes}, streams, to};
    crew_copy(crew, &whole.chore);
    streams->sent_bytes = streams->input_bytes;
}

void stream_write_all(struct streams *streams, const uint8_t *from, struct crew *crew)
{
    const struct whole whole = {{write_piece, streams->output_bytes}, streams, (uint8_t *)from};
    crew_copy(crew, &whole.chore);
    streams->received_bytes = streams->output_bytes;
}
