#include "daemon/core/binding.h"

#include <inttypes.h>

#include "daemon/core/region.h"
#include "daemon/core/validate.h"

struct span {
    char *data;
    uint64_t size_bytes;
};

/* No product takes bytes, so they are a transfer's. */
static const char *name_of(const struct binding *binding)
{
    return binding->matrix.type == ELEMENT_UINT8 ? "the range" : operand_name(binding->operand);
}

struct tensor *binding_tensor(const struct binding *binding)
{
    return binding->home == HOME_TENSOR ? container_of(binding->object, struct tensor, object)
                                        : NULL;
}

struct set *binding_set(const struct binding *binding)
{
    return binding->home == HOME_SET ? container_of(binding->object, struct set, object) : NULL;
}

static enum status find_in_set(const struct binding *binding, const struct set *set,
                               struct span *span, struct error *error)
{
    if (binding->operand == OPERAND_D)
        return failure(error, STATUS_DENIED, "set %s cannot be written: a set is replaced whole",
                       set->full_name);
    if (binding->place.member >= set->content.count)
        return failure(error, STATUS_NOT_FOUND, "%s is tensor %u of set %s, which has %zu",
                       name_of(binding), binding->place.member, set->full_name, set->content.count);
    const struct array *array = &set->content.arrays[binding->place.member];
    *span = (struct span){(char *)set->content.data + array->offset_bytes, array->size_bytes};
    return STATUS_OK;
}

static enum status find_object(struct binding *binding, struct session *session, struct span *span,
                               struct error *error)
{
    struct object *object = handles_find(&session->handles, binding->place.handle);
    if (!object)
        return failure(error, STATUS_NOT_FOUND, "%s has the handle %" PRIu64 ", which is not open",
                       name_of(binding), binding->place.handle);
    binding->object = object;
    if (object->kind == OBJECT_SET) {
        binding->home = HOME_SET;
        return find_in_set(binding, container_of(object, struct set, object), span, error);
    }
    if (object->kind == OBJECT_REGION) {
        const struct region *region = container_of(object, struct region, object);
        binding->home = HOME_REGION;
        *span = (struct span){region->data, region->charge.size_bytes};
    } else {
        const struct tensor *tensor = container_of(object, struct tensor, object);
        binding->home = HOME_TENSOR;
        *span = (struct span){tensor->memory.data, tensor->size_bytes};
    }
    return STATUS_OK;
}

static enum status check_bounds(const struct binding *binding, uint64_t size_bytes,
                                struct error *error)
{
    static const char *const homes[] = {"", "stream", "region", "tensor", "tensor"};
    const char *name = name_of(binding);
    const uint64_t offset = binding->place.offset_bytes;
    const struct extent extent = matrix_extent(&binding->matrix);
    if (binding->place.member && binding->home != HOME_SET)
        return failure(error, STATUS_INVALID, "%s names a member, but is not in a set", name);
    if (offset & (element_size(binding->matrix.type) - 1))
        return failure(error, STATUS_INVALID, "%s starts at byte %" PRIu64 ", inside an element",
                       name, offset);
    if (offset > size_bytes || (uint64_t)-extent.first > offset ||
        (uint64_t)extent.end > size_bytes - offset)
        return failure(error, STATUS_INVALID,
                       "%s spans bytes %" PRId64 " to %" PRId64 " from byte %" PRIu64
                       ", but its %s has %" PRIu64,
                       name, extent.first, extent.end, offset, homes[binding->home], size_bytes);
    return STATUS_OK;
}

enum status binding_init(struct binding *binding, struct session *session, enum operand operand,
                         const struct matrix *matrix, const struct place *place,
                         uint64_t input_bytes, struct error *error)
{
    *binding = (struct binding){
        .operand = operand, .home = HOME_STREAM, .place = *place, .matrix = *matrix};
    /* The output stream is just D's size. A gap in it would send out bytes that no one wrote. */
    struct span span = {NULL, operand == OPERAND_D ? matrix_bytes(matrix) : input_bytes};
    if (place->kind == PLACE_NONE)
        return failure(error, STATUS_INVALID, "%s has no data", name_of(binding));
    if ((place->kind == PLACE_HANDLE && find_object(binding, session, &span, error)) ||
        check_bounds(binding, span.size_bytes, error)) {
        binding->object = NULL;
        return error->status;
    }
    binding->matrix.data = span.data ? span.data + place->offset_bytes : NULL;
    if (binding->object)
        object_hold(binding->object);
    return STATUS_OK;
}

void binding_fini(struct binding *binding)
{
    if (binding->replica)
        replica_unuse(binding->replica);
    if (binding->object)
        object_drop(binding->object);
    binding->replica = NULL;
    binding->object = NULL;
    binding->home = HOME_NONE;
}

struct copy binding_copy(const struct binding *binding)
{
    struct matrix outside = binding->matrix;
    outside.groups = binding->copy.groups;
    outside.rows = binding->copy.rows;
    outside.cols = binding->copy.cols;
    if (binding->operand == OPERAND_D)
        return (struct copy){.to = outside, .from = binding->copy};
    return (struct copy){.to = binding->copy, .from = outside};
}
