#include "proto/files/safetensors.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ALIGNMENT_BYTES = 8
};

/* Steps through the arrays with the widest elements first. That aligns each one with no padding,
 * which the format forbids. Start with a zeroed `step`. */
static const struct array *next_array(const struct checkpoint *checkpoint, size_t *step)
{
    for (; checkpoint->count && *step / checkpoint->count < 4; ++*step) {
        const size_t width = (size_t)ALIGNMENT_BYTES >> (*step / checkpoint->count);
        const struct array *array = &checkpoint->arrays[*step % checkpoint->count];
        if (element_size(array->shape.type) == width) {
            ++*step;
            return array;
        }
    }
    return NULL;
}

static json_t *describe_array(const struct array *array, uint64_t offset_bytes)
{
    json_t *sides = json_array();
    for (int i = 0; i < array->shape.rank; i++)
        if (json_array_append_new(sides, json_integer(array->shape.sides[i])) != 0) {
            json_decref(sides);
            return NULL;
        }
    const uint64_t end_bytes = offset_bytes + array->size_bytes;
    return json_pack("{s:s, s:o, s:[II]}", "dtype", safetensors_type_name(array->shape.type),
                     "shape", sides, "data_offsets", (json_int_t)offset_bytes,
                     (json_int_t)end_bytes);
}

static bool add_metadata(json_t *header, const char *key, const char *value)
{
    if (!json_object_get(header, SAFETENSORS_RESERVED))
        json_object_set_new(header, SAFETENSORS_RESERVED, json_object());
    return json_object_set_new(json_object_get(header, SAFETENSORS_RESERVED), key,
                               json_string(value)) == 0;
}

static bool describe(json_t *header, const struct checkpoint *checkpoint,
                     const char *const *metadata)
{
    for (; metadata && *metadata; metadata += 2)
        if (!add_metadata(header, metadata[0], metadata[1]))
            return false;

    char stand_in[32] = SAFETENSORS_RESERVED;
    for (int i = 1; checkpoint_find(checkpoint, stand_in); i++)
        snprintf(stand_in, sizeof stand_in, SAFETENSORS_RESERVED "%d", i);

    size_t step = 0;
    uint64_t offset_bytes = 0;
    for (const struct array *array; (array = next_array(checkpoint, &step));) {
        const bool reserved = strcmp(array->name, SAFETENSORS_RESERVED) == 0;
        if (reserved && !add_metadata(header, SAFETENSORS_STAND_IN, stand_in))
            return false;
        if (json_object_set_new(header, reserved ? stand_in : array->name,
                                describe_array(array, offset_bytes)) != 0)
            return false;
        offset_bytes += array->size_bytes;
    }
    return true;
}

static bool encode(const json_t *json, struct safetensors_header *header)
{
    const size_t text_bytes = json_dumpb(json, NULL, 0, JSON_COMPACT);
    const uint64_t length = (text_bytes + ALIGNMENT_BYTES - 1) / ALIGNMENT_BYTES * ALIGNMENT_BYTES;
    header->size_bytes = sizeof length + length;
    if (text_bytes == 0 || !(header->bytes = malloc(header->size_bytes)))
        return false;
    memcpy(header->bytes, &length, sizeof length);
    memset(header->bytes + sizeof length, ' ', length);
    return json_dumpb(json, header->bytes + sizeof length, length, JSON_COMPACT) == text_bytes;
}

enum status safetensors_header_create(const struct checkpoint *checkpoint,
                                      const char *const *metadata,
                                      struct safetensors_header *header, struct error *error)
{
    *header = (struct safetensors_header){0};
    json_t *json = json_object();
    const bool done = json && describe(json, checkpoint, metadata) && encode(json, header);
    json_decref(json);
    if (done)
        return STATUS_OK;
    free(header->bytes);
    header->bytes = NULL;
    return failure(error, STATUS_NO_MEMORY, "no memory for a safetensors header");
}

void safetensors_write(struct output *output, const struct safetensors_header *header,
                       const struct checkpoint *checkpoint)
{
    output_write(output, header->bytes, header->size_bytes);
    size_t step = 0;
    for (const struct array *array; (array = next_array(checkpoint, &step));)
        output_write(output, checkpoint->data + array->offset_bytes, array->size_bytes);
}

enum status safetensors_save(struct output *output, const struct checkpoint *checkpoint,
                             struct error *error)
{
    struct safetensors_header header;
    const enum status status = safetensors_header_create(checkpoint, NULL, &header, error);
    if (!status)
        safetensors_write(output, &header, checkpoint);
    free(header.bytes);
    return status;
}
