#include "proto/files/safetensors.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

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
        if ((size_t)(element_bits(array->shape.type) + 7) / 8 == width) {
            ++*step;
            return array;
        }
    }
    return NULL;
}

/* A stream in memory does not remember that it ran out of it, so every write is checked. */
static bool print_text(FILE *stream, const char *before, const char *text)
{
    json_t *json = json_string(text);
    const bool is_done = fputs(before, stream) >= 0 && !json_dumpf(json, stream, JSON_ENCODE_ANY);
    json_decref(json);
    return is_done;
}

static bool print_pairs(FILE *stream, const char *before, const char *const *pairs)
{
    for (; pairs && *pairs; pairs += 2, before = ",")
        if (!print_text(stream, before, pairs[0]) || !print_text(stream, ":", pairs[1]))
            return false;
    return true;
}

/* `stand_in` is NULL unless a tensor has the reserved name. */
static bool print_metadata(FILE *stream, const char *const *metadata, const char *stand_in)
{
    const char *const renaming[] = {SAFETENSORS_STAND_IN, stand_in, NULL};
    return fputs("\"" SAFETENSORS_RESERVED "\":{", stream) >= 0 &&
           print_pairs(stream, "", metadata) &&
           print_pairs(stream, metadata ? "," : "", stand_in ? renaming : NULL) &&
           fputs("}", stream) >= 0;
}

static bool print_entry(FILE *stream, const struct array *array, uint64_t offset_bytes)
{
    const struct shape *shape = &array->shape;
    if (fprintf(stream, ":{\"dtype\":\"%s\",\"shape\":[", safetensors_type_name(shape->type)) < 0)
        return false;
    for (int i = 0; i < shape->rank; i++)
        if (fprintf(stream, "%s%" PRId64, i ? "," : "", shape->sides[i]) < 0)
            return false;
    return fprintf(stream, "],\"data_offsets\":[%" PRIu64 ",%" PRIu64 "]}", offset_bytes,
                   offset_bytes + array->size_bytes) >= 0;
}

/* An entry at a time, since a header as one jansson value takes ten times the size of its text. */
static bool print_json(FILE *stream, const struct checkpoint *checkpoint,
                       const char *const *metadata, bool as_placed)
{
    char stand_in[32] = SAFETENSORS_RESERVED;
    const struct array *reserved = checkpoint_find(checkpoint, stand_in);
    for (int i = 1; checkpoint_find(checkpoint, stand_in); i++)
        snprintf(stand_in, sizeof stand_in, SAFETENSORS_RESERVED "%d", i);

    const bool has_metadata = metadata || reserved;
    if (fputs("{", stream) < 0 ||
        (has_metadata && !print_metadata(stream, metadata, reserved ? stand_in : NULL)))
        return false;
    const char *before = has_metadata ? "," : "";
    size_t step = 0;
    uint64_t offset_bytes = 0;
    for (const struct array *array; (array = next_array(checkpoint, &step)); before = ",") {
        if (!print_text(stream, before, array == reserved ? stand_in : array->name) ||
            !print_entry(stream, array, as_placed ? array->offset_bytes : offset_bytes))
            return false;
        offset_bytes += array->size_bytes;
    }
    return fputs("}", stream) >= 0;
}

static bool print_padding(FILE *stream, size_t least_bytes)
{
    const size_t size_bytes = (size_t)ftell(stream);
    const size_t padded_bytes = MAX(roundup(size_bytes, ALIGNMENT_BYTES), least_bytes);
    return fprintf(stream, "%*s", (int)(padded_bytes - size_bytes), "") >= 0;
}

static enum status create_header(const struct checkpoint *checkpoint, const char *const *metadata,
                                 bool as_placed, size_t least_bytes,
                                 struct safetensors_header *header, struct error *error)
{
    uint64_t length = 0;
    *header = (struct safetensors_header){0};
    FILE *stream = open_memstream(&header->bytes, &header->size_bytes);
    const bool is_printed = stream && fwrite(&length, sizeof length, 1, stream) == 1 &&
                            print_json(stream, checkpoint, metadata, as_placed) &&
                            print_padding(stream, least_bytes);
    if (!stream || fclose(stream) != 0 || !is_printed || !header->bytes) {
        free(header->bytes);
        header->bytes = NULL;
        return failure(error, STATUS_NO_MEMORY, "no memory for a safetensors header");
    }
    length = header->size_bytes - sizeof length;
    memcpy(header->bytes, &length, sizeof length);
    return STATUS_OK;
}

enum status safetensors_header_create(const struct checkpoint *checkpoint,
                                      const char *const *metadata, size_t least_bytes,
                                      struct safetensors_header *header, struct error *error)
{
    return create_header(checkpoint, metadata, true, least_bytes, header, error);
}

enum status safetensors_save(struct output *output, const struct checkpoint *checkpoint,
                             struct error *error)
{
    struct safetensors_header header;
    if (create_header(checkpoint, NULL, false, 0, &header, error))
        return error->status;
    output_write(output, header.bytes, header.size_bytes);
    free(header.bytes);
    size_t step = 0;
    for (const struct array *array; (array = next_array(checkpoint, &step));)
        output_write(output, checkpoint->data + array->offset_bytes, array->size_bytes);
    return STATUS_OK;
}
