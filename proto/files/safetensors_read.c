#include "proto/files/safetensors.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "safetensors is little-endian");

/* Of a tensor's bytes, from the end of the header. */
struct span {
    uint64_t first, end;
};

const char *safetensors_type_name(enum element type)
{
    static const char *const names[ELEMENT_COUNT] = {
        [ELEMENT_F16] = "F16",
        [ELEMENT_BF16] = "BF16",
        [ELEMENT_F32] = "F32",
        [ELEMENT_F64] = "F64",
        [ELEMENT_E4M3] = "F8_E4M3",
        [ELEMENT_E5M2] = "F8_E5M2",
        [ELEMENT_INT8] = "I8",
        [ELEMENT_INT16] = "I16",
        [ELEMENT_INT32] = "I32",
        [ELEMENT_INT64] = "I64",
        [ELEMENT_UINT8] = "U8",
        [ELEMENT_UINT16] = "U16",
        [ELEMENT_UINT32] = "U32",
        [ELEMENT_UINT64] = "U64",
        [ELEMENT_BOOL] = "BOOL",
        [ELEMENT_E8M0] = "F8_E8M0",
        [ELEMENT_E4M3FNUZ] = "F8_E4M3FNUZ",
        [ELEMENT_E5M2FNUZ] = "F8_E5M2FNUZ",
        [ELEMENT_C64] = "C64",
        [ELEMENT_E2M1] = "F4",
        [ELEMENT_E2M3] = "F6_E2M3",
        [ELEMENT_E3M2] = "F6_E3M2",
    };
    return names[type];
}

static enum status parse_header(struct safetensors *file, size_t length, struct error *error)
{
    char *text;
    json_error_t cause;
    const enum status status = input_read_text(&file->input, 8, length, &text, error);
    if (status)
        return status;
    file->tensors = json_loadb(text, length, JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL, &cause);
    free(text);
    if (!file->tensors && json_error_code(&cause) == json_error_out_of_memory)
        return failure(error, STATUS_NO_MEMORY, "no memory for the header");
    if (!file->tensors)
        return failure(error, STATUS_INVALID, "the header is not JSON at byte %d: %s",
                       cause.position, input_quotable(cause.text));
    if (!json_is_object(file->tensors))
        return failure(error, STATUS_INVALID, "the header is not a JSON object");
    return STATUS_OK;
}

static enum status separate_metadata(struct safetensors *file, struct error *error)
{
    file->metadata = json_incref(json_object_get(file->tensors, SAFETENSORS_RESERVED));
    json_object_del(file->tensors, SAFETENSORS_RESERVED);
    const char *stand_in = safetensors_metadata(file, SAFETENSORS_STAND_IN);
    json_t *entry = stand_in ? json_object_get(file->tensors, stand_in) : NULL;
    if (!entry)
        return STATUS_OK;
    if (json_object_set(file->tensors, SAFETENSORS_RESERVED, entry) != 0)
        return failure(error, STATUS_NO_MEMORY, "no memory for the header");
    json_object_del(file->tensors, stand_in);
    return STATUS_OK;
}

enum status safetensors_open(struct safetensors *file, const struct input *input,
                             struct error *error)
{
    *file = (struct safetensors){.input = *input};
    uint64_t length;
    enum status status = input_read(input, 0, &length, sizeof length, error);
    if (status)
        return status;
    if (length > SAFETENSORS_HEADER_LIMIT_BYTES)
        return failure(error, STATUS_INVALID,
                       "not a safetensors file: it claims a header of %" PRIu64
                       " bytes, and the limit is %d",
                       length, SAFETENSORS_HEADER_LIMIT_BYTES);
    file->data_offset_bytes = sizeof length + length;
    status = parse_header(file, length, error);
    return status ? status : separate_metadata(file, error);
}

void safetensors_fini(struct safetensors *file)
{
    json_decref(file->tensors);
    json_decref(file->metadata);
    file->tensors = file->metadata = NULL;
}

const char *safetensors_metadata(const struct safetensors *file, const char *key)
{
    return json_string_value(json_object_get(file->metadata, key));
}

static bool parse_span(json_t *entry, struct span *span)
{
    json_int_t first = 0, end = 0;
    const bool parsed = json_unpack(entry, "{s:[II!]}", "data_offsets", &first, &end) == 0;
    *span = (struct span){(uint64_t)first, (uint64_t)end};
    return parsed && first >= 0 && first <= end;
}

static int compare_spans(const void *left, const void *right)
{
    const struct span *a = left, *b = right;
    if (a->first != b->first)
        return a->first < b->first ? -1 : 1;
    return (a->end > b->end) - (a->end < b->end);
}

static enum status check_tiling(const struct safetensors *file, struct span *spans,
                                struct error *error)
{
    const char *name;
    json_t *entry;
    size_t count = 0;
    json_object_foreach(file->tensors, name, entry)
    {
        if (!parse_span(entry, &spans[count++]))
            return failure(error, STATUS_INVALID, "tensor '%s' has no valid data_offsets",
                           input_quotable(name));
    }
    qsort(spans, count, sizeof *spans, compare_spans);
    uint64_t end = 0;
    for (size_t i = 0; i < count; end = spans[i++].end)
        if (spans[i].first != end)
            return failure(error, STATUS_INVALID,
                           "one tensor ends at byte %" PRIu64 " but the next starts at %" PRIu64,
                           end, spans[i].first);
    const uint64_t present = file->input.size_bytes - file->data_offset_bytes;
    if (end != present)
        return failure(error, STATUS_INVALID,
                       "the file is %s: its header lists %" PRIu64 " bytes of data, and %" PRIu64
                       " are there",
                       end > present ? "cut short" : "too long", end, present);
    return STATUS_OK;
}

enum status safetensors_check(const struct safetensors *file, struct error *error)
{
    struct span *spans = calloc(json_object_size(file->tensors) + 1, sizeof *spans);
    if (!spans)
        return failure(error, STATUS_NO_MEMORY, "no memory for the header");
    const enum status status = check_tiling(file, spans, error);
    free(spans);
    return status;
}

void safetensors_keep(struct safetensors *file, bool (*wanted)(const char *name, void *data),
                      void *data)
{
    const char *name;
    json_t *entry;
    void *next;
    json_object_foreach_safe(file->tensors, next, name, entry)
    {
        if (!wanted(name, data))
            json_object_del(file->tensors, name);
    }
}

static enum status parse_shape(json_t *entry, struct shape *shape, struct error *error)
{
    const char *type = json_string_value(json_object_get(entry, "dtype"));
    const json_t *sides = json_object_get(entry, "shape");
    if (!type || !json_is_array(sides))
        return failure(error, STATUS_INVALID, "it needs a dtype and a shape");
    *shape = (struct shape){.rank = (int)json_array_size(sides)};
    for (enum element known = ELEMENT_NONE + 1; known < ELEMENT_COUNT; known++)
        if (strcmp(type, safetensors_type_name(known)) == 0)
            shape->type = known;
    if (!shape->type)
        return failure(error, STATUS_UNSUPPORTED, "gemmd has no type '%s'", input_quotable(type));
    for (int i = 0; i < shape->rank && i < LIMIT_RANK; i++) {
        if (!json_is_integer(json_array_get(sides, i)))
            return failure(error, STATUS_INVALID, "dimension %d is not an integer", i);
        shape->sides[i] = json_integer_value(json_array_get(sides, i));
    }
    return STATUS_OK;
}

static enum status parse_entry(json_t *entry, struct shape *shape, struct error *error)
{
    struct span span;
    uint64_t size_bytes;
    if (parse_shape(entry, shape, error) || shape_check(shape, &size_bytes, error))
        return error->status;
    if (!parse_span(entry, &span) || span.end - span.first != size_bytes)
        return failure(error, STATUS_INVALID,
                       "its shape needs %" PRIu64 " bytes, but it has %" PRIu64, size_bytes,
                       span.end - span.first);
    return STATUS_OK;
}

enum status safetensors_list(const struct safetensors *file, struct checkpoint *checkpoint,
                             struct error *error)
{
    const char *name;
    json_t *entry;
    json_object_foreach(file->tensors, name, entry)
    {
        struct shape shape;
        if (parse_entry(entry, &shape, error))
            return failure(error, error->status, "tensor '%s': %s", input_quotable(name),
                           error->message);
        if (checkpoint_add(checkpoint, name, strlen(name), &shape, error))
            return error->status;
    }
    return STATUS_OK;
}

enum status safetensors_fill(const struct safetensors *file, struct checkpoint *checkpoint,
                             struct error *error)
{
    const char *name;
    json_t *entry;
    json_object_foreach(file->tensors, name, entry)
    {
        const struct array *array = checkpoint_find(checkpoint, name);
        struct span span;
        parse_span(entry, &span);
        if (input_read(&file->input, file->data_offset_bytes + span.first,
                       checkpoint->data + array->offset_bytes, array->size_bytes, error))
            return error->status;
    }
    return STATUS_OK;
}

enum status safetensors_locate(const struct safetensors *file, uint32_t number,
                               struct checkpoint *checkpoint, struct error *error)
{
    const char *name;
    json_t *entry;
    size_t next = checkpoint->count;
    if (safetensors_list(file, checkpoint, error))
        return error->status;
    json_object_foreach(file->tensors, name, entry)
    {
        struct span span;
        parse_span(entry, &span);
        checkpoint->arrays[next].file = number;
        checkpoint->arrays[next++].offset_bytes = file->data_offset_bytes + span.first;
    }
    return STATUS_OK;
}

static bool is_named(const char *name, void *only)
{
    return strcmp(name, only) == 0;
}

enum status safetensors_read(struct safetensors *file, const char *only,
                             struct checkpoint *checkpoint, struct error *error)
{
    if (safetensors_check(file, error))
        return error->status;
    if (only)
        safetensors_keep(file, is_named, (void *)only);
    if (safetensors_list(file, checkpoint, error) || checkpoint_finish(checkpoint, error) ||
        checkpoint_map(checkpoint, error))
        return error->status;
    return safetensors_fill(file, checkpoint, error);
}

enum status safetensors_load(const struct input *input, const char *only,
                             struct checkpoint *checkpoint, struct error *error)
{
    struct safetensors file;
    enum status status = safetensors_open(&file, input, error);
    if (!status)
        status = safetensors_read(&file, only, checkpoint, error);
    safetensors_fini(&file);
    return status;
}
