#include "proto/files/npy.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/problem/matrix.h"

enum {
    MAGIC_BYTES = sizeof NPY_MAGIC - 1,
    HEADER_LIMIT_BYTES = 1 << 20,
    HEADER_ALIGNMENT_BYTES = 64,
};

/* How a descr may name a type, after its byte order. NumPy writes the first, and reads them all. */
static const char *const type_codes[ELEMENT_COUNT][3] = {
    [ELEMENT_F16] = {"f2", "e", "float16"},   [ELEMENT_F32] = {"f4", "f", "float32"},
    [ELEMENT_F64] = {"f8", "d", "float64"},   [ELEMENT_INT8] = {"i1", "b", "int8"},
    [ELEMENT_INT16] = {"i2", "h", "int16"},   [ELEMENT_INT32] = {"i4", "i", "int32"},
    [ELEMENT_INT64] = {"i8", "q", "int64"},   [ELEMENT_UINT8] = {"u1", "B", "uint8"},
    [ELEMENT_UINT16] = {"u2", "H", "uint16"}, [ELEMENT_UINT32] = {"u4", "I", "uint32"},
    [ELEMENT_UINT64] = {"u8", "Q", "uint64"}, [ELEMENT_BOOL] = {"b1", "?", "bool"},
    [ELEMENT_C64] = {"c8", "F", "complex64"},
};

bool npy_has_type(enum element type)
{
    return type_codes[type][0] != NULL;
}

static enum status parse_type(const char *descr, enum element raw_type, enum element *type,
                              struct error *error)
{
    const char *code = descr + (descr[0] && strchr("<>|=", descr[0]));
    for (*type = ELEMENT_NONE + 1; *type < ELEMENT_COUNT; ++*type)
        for (size_t i = 0; npy_has_type(*type) && i < sizeof *type_codes / sizeof code; i++)
            if (strcmp(code, type_codes[*type][i]) == 0)
                return STATUS_OK;

    /* ml_dtypes gives "f1" for e5m2 alone, and "V" for its other types. */
    *type = strcmp(code, "f1") == 0 ? ELEMENT_E5M2 : raw_type;
    const bool wide = strcmp(code, "V2") == 0, narrow = strcmp(code, "V1") == 0;
    if (strcmp(code, "f1") == 0 || (wide && raw_type == ELEMENT_BF16) ||
        (narrow && element_size(raw_type) == 1 && !npy_has_type(raw_type)))
        return STATUS_OK;
    if (wide || narrow)
        return failure(error, STATUS_UNSUPPORTED,
                       "NumPy saved raw bytes ('%s') and not their type; name it with gemmctl's "
                       "--dtype %s, or save safetensors",
                       descr, wide ? "bf16" : "e4m3, e5m2 or the like");
    return failure(error, STATUS_UNSUPPORTED,
                   "gemmd has no type for NumPy's '%s'; save numbers of up to 64 bits",
                   input_quotable(descr));
}

static enum status take(struct npy_stream *stream, void *data, size_t size_bytes,
                        struct error *error)
{
    if (size_bytes > stream->size_bytes - stream->offset_bytes)
        return failure(error, STATUS_INVALID,
                       "the file is cut short: it has %" PRIu64
                       " bytes, and needs at least %" PRIu64,
                       stream->size_bytes, stream->offset_bytes + size_bytes);
    const enum status status = stream->read(stream, data, size_bytes, error);
    stream->offset_bytes += size_bytes;
    return status;
}

static enum status take_header(struct npy_stream *stream, struct npy_header *header,
                               struct error *error)
{
    unsigned char start[MAGIC_BYTES + 2];
    if (take(stream, start, sizeof start, error))
        return error->status;
    if (memcmp(start, NPY_MAGIC, MAGIC_BYTES) != 0)
        return failure(error, STATUS_INVALID, "not a .npy file");
    const int major = start[MAGIC_BYTES], minor = start[MAGIC_BYTES + 1];
    if (major < 1 || major > 3 || minor != 0)
        return failure(error, STATUS_UNSUPPORTED,
                       "the .npy version is %d.%d, and gemmd reads 1.0, 2.0 and 3.0", major, minor);

    uint32_t length = 0;
    if (take(stream, &length, major == 1 ? 2 : 4, error))
        return error->status;
    if (length > HEADER_LIMIT_BYTES)
        return failure(error, STATUS_INVALID, "the header has %u bytes, but the limit is %d",
                       length, HEADER_LIMIT_BYTES);

    char *text = calloc(length + 1, 1);
    if (!text)
        return failure(error, STATUS_NO_MEMORY, "no memory for the header");
    enum status status = take(stream, text, length, error);
    if (!status)
        status = npy_header_parse(text, length, header, error);
    free(text);
    return status;
}

enum status npy_read_header(struct npy_stream *stream, enum element raw_type,
                            struct npy_header *header, struct error *error)
{
    if (take_header(stream, header, error) ||
        parse_type(header->descr, raw_type, &header->shape.type, error) ||
        shape_check(&header->shape, &header->data_bytes, error))
        return error->status;
    const uint64_t present = stream->size_bytes - stream->offset_bytes;
    if (present != header->data_bytes)
        return failure(error, STATUS_INVALID,
                       "the file %s: its array has %" PRIu64 " bytes, and %" PRIu64 " are there",
                       present < header->data_bytes ? "is cut short" : "holds more than one array",
                       header->data_bytes, present);
    return STATUS_OK;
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

static enum status take_rows(struct npy_stream *stream, const struct npy_header *header,
                             unsigned char *data, struct error *error)
{
    const uint64_t size_bytes = header->data_bytes;
    if (!header->fortran_order || header->shape.rank < 2 || size_bytes == 0)
        return take(stream, data, size_bytes, error);
    unsigned char *stored = malloc(size_bytes);
    if (!stored)
        return failure(error, STATUS_NO_MEMORY, "no memory to reorder %" PRIu64 " bytes",
                       size_bytes);
    const enum status status = take(stream, stored, size_bytes, error);
    if (!status)
        copy_from_fortran(&header->shape, data, stored);
    free(stored);
    return status;
}

enum status npy_read_data(struct npy_stream *stream, const struct npy_header *header,
                          unsigned char *data, struct error *error)
{
    if (take_rows(stream, header, data, error))
        return error->status;
    const enum element part = header->shape.type == ELEMENT_C64 ? ELEMENT_F32 : header->shape.type;
    if (header->descr[0] == '>')
        swap_bytes(data, header->data_bytes, element_size(part));
    return STATUS_OK;
}

static enum status read_input(const struct npy_stream *stream, void *data, size_t size_bytes,
                              struct error *error)
{
    return input_read(stream->source, stream->offset_bytes, data, size_bytes, error);
}

enum status npy_read(const struct input *input, enum element raw_type,
                     struct checkpoint *checkpoint, struct error *error)
{
    struct npy_stream stream = {read_input, (void *)input, input->size_bytes, 0};
    struct npy_header header = {0};
    if (npy_read_header(&stream, raw_type, &header, error) ||
        checkpoint_add(checkpoint, "", 0, &header.shape, error) ||
        checkpoint_map(checkpoint, error))
        return error->status;
    return npy_read_data(&stream, &header, checkpoint->data, error);
}

enum status npy_locate(const struct input *input, enum element raw_type,
                       struct checkpoint *checkpoint, struct error *error)
{
    struct npy_stream stream = {read_input, (void *)input, input->size_bytes, 0};
    struct npy_header header = {0};
    if (npy_read_header(&stream, raw_type, &header, error))
        return error->status;
    if (header.descr[0] == '>' || (header.fortran_order && header.shape.rank > 1))
        return npy_read(input, raw_type, checkpoint, error);
    if (checkpoint_add(checkpoint, "", 0, &header.shape, error))
        return error->status;
    checkpoint->arrays->offset_bytes = stream.offset_bytes;
    return STATUS_OK;
}

void npy_write(struct output *output, const struct shape *shape, const void *data,
               size_t size_bytes)
{
    char header[192 + LIMIT_RANK * sizeof "2147483647, "] = NPY_MAGIC "\x01";
    const size_t text_start = MAGIC_BYTES + 4;
    char *end = header + text_start;
    end += sprintf(end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   element_size(shape->type) == 1 ? '|' : '<', type_codes[shape->type][0]);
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
