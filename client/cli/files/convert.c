#include "client/cli/files/convert.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "client/cli/files/damage.h"
#include "client/cli/terminal/warning.h"
#include "proto/problem/number.h"

static bool is_converted(const struct checkpoint *checkpoint, const struct array *array,
                         enum element type)
{
    const enum element own = array->shape.type;
    return type && type != own && (checkpoint->count == 1 || element_kind(own) == ELEMENT_FLOAT);
}

static size_t count_of(const struct array *array)
{
    return array->size_bytes / element_size(array->shape.type);
}

/* Gives the number of arrays that change, and their new size. */
static enum status survey(const struct checkpoint *checkpoint, enum element type, size_t *count,
                          uint64_t *size_bytes, struct error *error)
{
    *size_bytes = *count = 0;
    for (size_t i = 0; i < checkpoint->count; i++) {
        const struct array *array = &checkpoint->arrays[i];
        if (!is_converted(checkpoint, array, type))
            continue;
        if (element_kind(type) == ELEMENT_OPAQUE ||
            element_kind(array->shape.type) == ELEMENT_OPAQUE)
            return failure(error, STATUS_UNSUPPORTED, "%s cannot be converted to %s",
                           element_name(array->shape.type), element_name(type));
        ++*count;
        *size_bytes += count_of(array) * element_size(type);
    }
    return STATUS_OK;
}

/* ---- In memory */

static enum status list_converted(struct checkpoint *to, const struct checkpoint *from,
                                  enum element type, struct error *error)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct array *source = &from->arrays[i];
        struct shape shape = source->shape;
        shape.type = is_converted(from, source, type) ? type : shape.type;
        if (checkpoint_add(to, source->name, strlen(source->name), &shape, error))
            return error->status;
    }
    return STATUS_OK;
}

static enum status convert_array(enum element type, unsigned char *to, const struct array *source,
                                 const unsigned char *from, struct damage *damage,
                                 struct error *error)
{
    const enum element own = source->shape.type;
    struct outcome outcome = {0};
    if (type == own) {
        memcpy(to, from, source->size_bytes);
        return STATUS_OK;
    }
    for (const size_t count = count_of(source); outcome.count < count;)
        outcome_convert(&outcome, type, to + outcome.count * element_size(type), own,
                        from + outcome.count * element_size(own),
                        MIN(count - outcome.count, BLOCK_ELEMENTS));
    return damage_add(damage, source, type, &outcome, error);
}

static enum status convert_all(struct checkpoint *to, const struct checkpoint *from,
                               struct damage *damage, struct error *error)
{
    for (size_t i = 0; i < from->count; i++) {
        const struct array *target = &to->arrays[i], *source = &from->arrays[i];
        if (convert_array(target->shape.type, to->data + target->offset_bytes, source,
                          from->data + source->offset_bytes, damage, error))
            return error->status;
    }
    return STATUS_OK;
}

enum status convert_checkpoint(struct checkpoint *checkpoint, enum element type, const char *file,
                               struct error *error)
{
    size_t count;
    uint64_t size_bytes;
    if (survey(checkpoint, type, &count, &size_bytes, error))
        return input_blame(file, error);
    if (count == 0)
        return STATUS_OK;
    struct checkpoint converted = {0};
    struct damage damage = {0};
    if (list_converted(&converted, checkpoint, type, error) || checkpoint_map(&converted, error) ||
        convert_all(&converted, checkpoint, &damage, error)) {
        checkpoint_fini(&converted);
        return input_blame(file, error);
    }
    damage_report(&damage, type, file);
    checkpoint_fini(checkpoint);
    *checkpoint = converted;
    return STATUS_OK;
}

/* ---- In files */

static enum status move_to_scratch(struct array *array, struct shelf *shelf, enum element type,
                                   struct damage *damage, struct error *error)
{
    const enum element own = array->shape.type;
    const uint32_t scratch = shelf->locator.count - 1;
    const uint64_t start_bytes = shelf->inputs[scratch].size_bytes;
    struct outcome outcome = {0};
    double from[BLOCK_ELEMENTS], to[BLOCK_ELEMENTS]; /* No type is wider. */
    while (outcome.count < count_of(array)) {
        const size_t count = MIN(count_of(array) - outcome.count, BLOCK_ELEMENTS);
        if (shelf_read(shelf, array, outcome.count * element_size(own), from,
                       count * element_size(own), error))
            return error->status;
        outcome_convert(&outcome, type, to, own, from, count);
        if (shelf_write(shelf, to, count * element_size(type), error))
            return error->status;
    }
    if (damage_add(damage, array, type, &outcome, error))
        return error->status;
    array->shape.type = type;
    array->file = scratch;
    array->offset_bytes = start_bytes;
    array->size_bytes = outcome.count * element_size(type);
    return STATUS_OK;
}

enum status convert_shelved(struct checkpoint *checkpoint, struct shelf *shelf, enum element type,
                            const char *file, struct error *error)
{
    size_t count;
    uint64_t size_bytes;
    struct damage damage = {0};
    if (survey(checkpoint, type, &count, &size_bytes, error) ||
        (count && shelf_add_scratch(shelf, size_bytes, error)))
        return input_blame(file, error);
    for (size_t i = 0; i < checkpoint->count; i++) {
        struct array *array = &checkpoint->arrays[i];
        if (!is_converted(checkpoint, array, type))
            continue;
        checkpoint->size_bytes -= array->size_bytes;
        if (move_to_scratch(array, shelf, type, &damage, error))
            return input_blame(file, error);
        checkpoint->size_bytes += array->size_bytes;
    }
    damage_report(&damage, type, file);
    return STATUS_OK;
}

/* ---- Results */

void convert_check_result(const struct checkpoint *result, const char *file)
{
    if (result->arrays->shape.type != ELEMENT_F16)
        return;
    const size_t width = element_size(ELEMENT_F16), count = result->size_bytes / width;
    size_t infinite = 0;
    for (size_t i = 0; i < count; i++)
        infinite += isinf(number_load(ELEMENT_F16, result->data + i * width)) != 0;
    if (infinite)
        input_warn(warning_print, file,
                   "%zu of %zu results are infinite; f16 overflows past 65504, and --out-dtype f32 "
                   "has more room",
                   infinite, count);
}
