#include "client/cli/source.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/text/cell.h"
#include "proto/files/load.h"
#include "proto/number.h"

enum {
    BLOCK_ELEMENTS = 4096
};

/* Both a path and a tensor's name may have colons. The longest path that exists is the file. */
static const char *split_tensor(char *path)
{
    if (access(path, F_OK) == 0)
        return NULL;
    for (char *colon = path + strlen(path); (colon = memrchr(path, ':', (size_t)(colon - path)));) {
        *colon = '\0';
        if (access(path, F_OK) == 0)
            return colon + 1;
        *colon = ':';
    }
    return NULL;
}

enum status source_read(const struct arguments *arguments, const char *name,
                        struct checkpoint *checkpoint, struct error *error)
{
    *checkpoint = (struct checkpoint){0};
    char *path = strdup(strcmp(name, "-") == 0 ? "/dev/stdin" : name);
    if (!path)
        return failure(error, STATUS_NO_MEMORY, "no memory");
    const struct text_options text = arguments_text_options(arguments, name);
    const struct load_options options = {
        .only = split_tensor(path),
        .raw_type = (enum element)arguments_number(arguments, FLAG_DTYPE, ELEMENT_NONE),
        .read_other = text_read,
        .context = &text,
    };
    const enum status status = load_checkpoint(path, &options, checkpoint, error);
    free(path);
    return status;
}

/* The count of its numbers, or 0 if it has anything else. `values` may be NULL. */
static int64_t parse_list(const char *text, double *values)
{
    int64_t count = 0;
    double value;
    for (struct cell cell; cell_next(&text, ',', &cell); count++)
        if (!cell_parse(cell, '.', false, values ? &values[count] : &value))
            return 0;
    return count;
}

bool source_is_list(const char *text)
{
    return parse_list(text, NULL) > 0 && access(text, F_OK) != 0;
}

enum status source_read_list(const char *text, struct checkpoint *checkpoint, struct error *error)
{
    const struct shape shape = {ELEMENT_F64, 1, {parse_list(text, NULL)}};
    *checkpoint = (struct checkpoint){0};
    if (checkpoint_add(checkpoint, "", 0, &shape, error) || checkpoint_map(checkpoint, error)) {
        checkpoint_fini(checkpoint);
        return error->status;
    }
    parse_list(text, (double *)checkpoint->data);
    return STATUS_OK;
}

static bool is_floating(enum element type)
{
    return type >= ELEMENT_F16 && type <= ELEMENT_E5M2;
}

static bool survives(double before, double after, enum element type)
{
    if (!is_floating(type)) /* Past 2^53, a double no longer tells which integer it was. */
        return after == before && fabs(before) < 0x1p53;
    return isfinite(before) ? isfinite(after) : isnan(before) || after == before;
}

/* The index of the first element that does not survive, or `count`. */
static size_t convert_block(enum element to_type, void *to, enum element from_type,
                            const void *from, size_t count)
{
    double before[BLOCK_ELEMENTS], after[BLOCK_ELEMENTS];
    number_convert(to_type, to, from_type, from, count);
    number_convert(ELEMENT_F64, before, from_type, from, count);
    number_convert(ELEMENT_F64, after, to_type, to, count);
    size_t i = 0;
    while (i < count && survives(before[i], after[i], to_type))
        i++;
    return i;
}

static enum status convert_array(const struct array *target, unsigned char *to,
                                 const struct array *source, const unsigned char *from,
                                 struct error *error)
{
    const enum element to_type = target->shape.type, from_type = source->shape.type;
    const size_t to_width = element_size(to_type), from_width = element_size(from_type);
    const size_t count = source->size_bytes / from_width;
    if (to_type == from_type) {
        memcpy(to, from, source->size_bytes);
        return STATUS_OK;
    }
    for (size_t first = 0; first < count; first += BLOCK_ELEMENTS) {
        const size_t block = count - first < BLOCK_ELEMENTS ? count - first : BLOCK_ELEMENTS;
        const size_t end = first + convert_block(to_type, to + first * to_width, from_type,
                                                 from + first * from_width, block);
        if (end < first + block)
            return failure(error, STATUS_INVALID, "element %zu%s%s is %.9g, which %s cannot hold",
                           end, source->name[0] ? " of " : "", source->name,
                           number_load(from_type, from + end * from_width), element_name(to_type));
    }
    return STATUS_OK;
}

static enum element converted_type(const struct checkpoint *checkpoint, size_t index,
                                   enum element type)
{
    const enum element own = checkpoint->arrays[index].shape.type;
    return type && (checkpoint->count == 1 || is_floating(own)) ? type : own;
}

static enum status convert_all(struct checkpoint *to, const struct checkpoint *from,
                               enum element type, struct error *error)
{
    for (size_t i = 0; i < from->count; i++) {
        const char *name = from->arrays[i].name;
        struct shape shape = from->arrays[i].shape;
        shape.type = converted_type(from, i, type);
        if (checkpoint_add(to, name, strlen(name), &shape, error))
            return error->status;
    }
    enum status status = checkpoint_map(to, error);
    for (size_t i = 0; i < from->count && !status; i++)
        status = convert_array(&to->arrays[i], to->data + to->arrays[i].offset_bytes,
                               &from->arrays[i], from->data + from->arrays[i].offset_bytes, error);
    return status;
}

enum status source_convert(struct checkpoint *checkpoint, enum element type, struct error *error)
{
    bool changes = false;
    for (size_t i = 0; i < checkpoint->count; i++)
        changes |= converted_type(checkpoint, i, type) != checkpoint->arrays[i].shape.type;
    if (!changes)
        return STATUS_OK;
    struct checkpoint converted = {0};
    const enum status status = convert_all(&converted, checkpoint, type, error);
    checkpoint_fini(status ? &converted : checkpoint);
    if (!status)
        *checkpoint = converted;
    return status;
}
