#include "proto/files/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/matrix.h"

enum {
    MAGIC_BYTES = sizeof NPY_MAGIC - 1,
    HEADER_LIMIT_BYTES = 1 << 20,
    HEADER_ALIGNMENT_BYTES = 64,
};

/* A descr, less its byte order. */
static const char *const type_codes[ELEMENT_COUNT] = {
    [ELEMENT_F16] = "f2",    [ELEMENT_F32] = "f4",    [ELEMENT_F64] = "f8",
    [ELEMENT_INT8] = "i1",   [ELEMENT_INT16] = "i2",  [ELEMENT_INT32] = "i4",
    [ELEMENT_INT64] = "i8",  [ELEMENT_UINT8] = "u1",  [ELEMENT_UINT16] = "u2",
    [ELEMENT_UINT32] = "u4", [ELEMENT_UINT64] = "u8", [ELEMENT_BOOL] = "b1",
};

bool npy_has_type(enum element type)
{
    return type_codes[type] != NULL;
}

static enum status parse_type(const char *descr, enum element raw_type, enum element *type,
                              struct error *error)
{
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (*type = ELEMENT_NONE + 1; *type < ELEMENT_COUNT; ++*type)
        if (npy_has_type(*type) && strcmp(code, type_codes[*type]) == 0)
            return STATUS_OK;

    /* ml_dtypes gives "f1" for e5m2 alone, and "V" for its other types. */
    *type = strcmp(code, "f1") == 0 ? ELEMENT_E5M2 : raw_type;
    const bool wide = strcmp(code, "V2") == 0, narrow = strcmp(code, "V1") == 0;
    if (strcmp(code, "f1") == 0 || (wide && raw_type == ELEMENT_BF16) ||
        (narrow && element_is_fp8(raw_type)))
        return STATUS_OK;
    if (wide || narrow)
        return failure(error, STATUS_UNSUPPORTED,
                       "NumPy saved raw bytes ('%s') and not their type; name it with gemmctl's "
                       "--dtype %s, or save safetensors",
                       descr, wide ? "bf16" : "e4m3 or e5m2");
    return failure(error, STATUS_UNSUPPORTED,
                   "gemmd has no type for NumPy's '%s'; save real numbers of up to 64 bits",
                   input_quotable(descr));
}

static enum status read_header(const struct input *input, struct npy_header *header,
                               uint64_t *data_offset_bytes, struct error *error)
{
    unsigned char start[MAGIC_BYTES + 2];
    if (input_read(input, 0, start, sizeof start, error))
        return error->status;
    if (memcmp(start, NPY_MAGIC, MAGIC_BYTES) != 0)
        return failure(error, STATUS_INVALID, "not a .npy file");
    const int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return failure(error, STATUS_UNSUPPORTED,
                       "the .npy version is %d.%d, and gemmd reads 1.0, 2.0 and 3.0", major, minor);

    uint32_t length = 0;
    const size_t length_bytes = major == 1 ? 2 : 4;
    if (input_read(input, sizeof start, &length, length_bytes, error))
        return error->status;
    if (length > HEADER_LIMIT_BYTES)
        return failure(error, STATUS_INVALID, "the header has %u bytes, but the limit is %d",
                       length, HEADER_LIMIT_BYTES);
    *data_offset_bytes = sizeof start + length_bytes + length;

    char *text;
    enum status status = input_read_text(input, sizeof start + length_bytes, length, &text, error);
    if (status)
        return status;
    status = npy_header_parse(text, length, header, error);
    free(text);
    return status;
}

static void swap_bytes(unsigned char *data, uint64_t size_bytes, size_t width)
{
    for (unsigned char *element = data; element < data + size_bytes; element += width)
        for (size_t i = 0; i < width / 2; i++) {
            const unsigned char byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
}

/* For each position along the inner axes, the first and last axes are a matrix to transpose. */
static void copy_from_fortran(const struct shape *shape, unsigned char *to, unsigned char *from)
{
    const int last = shape->rank - 1;
    const int64_t rows = shape->sides[0], cols = shape->sides[last];
    const int64_t width = (int64_t)element_size(shape->type);
    int64_t inner = 1;
    for (int axis = 1; axis < last; axis++)
        inner *= shape->sides[axis];

    for (int64_t position = 0; position < inner; position++) {
        int64_t reversed = 0, rest = position;
        for (int axis = last - 1; axis > 0; rest /= shape->sides[axis--])
            reversed = reversed * shape->sides[axis] + rest % shape->sides[axis];
        struct matrix target = {.type = shape->type, .groups = 1, .rows = rows, .cols = cols};
        struct matrix source = target;
        target.data = to + position * cols * width;
        target.row_stride = inner * cols;
        target.col_stride = 1;
        source.data = from + reversed * rows * width;
        source.row_stride = 1;
        source.col_stride = inner * rows;
        matrix_copy(&target, &source);
    }
}

static enum status read_data(const struct input *input, const struct npy_header *header,
                             uint64_t offset_bytes, struct checkpoint *checkpoint,
                             struct error *error)
{
    const uint64_t size_bytes = checkpoint->size_bytes;
    if (!header->fortran_order || header->shape.rank < 2 || size_bytes == 0)
        return input_read(input, offset_bytes, checkpoint->data, size_bytes, error);
    unsigned char *stored = malloc(size_bytes);
    if (!stored)
        return failure(error, STATUS_NO_MEMORY, "no memory to reorder %" PRIu64 " bytes",
                       size_bytes);
    const enum status status = input_read(input, offset_bytes, stored, size_bytes, error);
    if (!status)
        copy_from_fortran(&header->shape, checkpoint->data, stored);
    free(stored);
    return status;
}

enum status npy_read(const struct input *input, enum element raw_type,
                     struct checkpoint *checkpoint, struct error *error)
{
    struct npy_header header = {0};
    uint64_t offset_bytes = 0, size_bytes;
    if (read_header(input, &header, &offset_bytes, error) ||
        parse_type(header.descr, raw_type, &header.shape.type, error) ||
        shape_check(&header.shape, &size_bytes, error))
        return error->status;
    const uint64_t present = input->size_bytes - offset_bytes;
    if (present != size_bytes)
        return failure(error, STATUS_INVALID,
                       "the file %s: its array has %" PRIu64 " bytes, and %" PRIu64 " are there",
                       present < size_bytes ? "is cut short" : "holds more than one array",
                       size_bytes, present);
    if (checkpoint_add(checkpoint, "", 0, &header.shape, error) ||
        checkpoint_map(checkpoint, error) ||
        read_data(input, &header, offset_bytes, checkpoint, error))
        return error->status;
    if (header.descr[0] == '>')
        swap_bytes(checkpoint->data, size_bytes, element_size(header.shape.type));
    return STATUS_OK;
}

void npy_write(struct output *output, const struct shape *shape, const void *data,
               size_t size_bytes)
{
    char header[192 + LIMIT_RANK * sizeof "2147483647, "] = NPY_MAGIC "\x01";
    const size_t text_start = MAGIC_BYTES + 4;
    char *end = header + text_start;
    end += sprintf(end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   element_size(shape->type) == 1 ? '|' : '<', type_codes[shape->type]);
    for (int i = 0; i < shape->rank; i++)
        end += sprintf(end, "%s%" PRId64, i ? ", " : "", shape->sides[i]);
    end += sprintf(end, "%s), }", shape->rank == 1 ? "," : "");
    while ((end + 1 - header) % HEADER_ALIGNMENT_BYTES != 0)
        *end++ = ' ';
    *end++ = '\n';
    const uint16_t length = (uint16_t)(end - header - text_start);
    memcpy(header + text_start - sizeof length, &length, sizeof length);
    output_write(output, header, (size_t)(end - header));
    output_write(output, data, size_bytes);
}
