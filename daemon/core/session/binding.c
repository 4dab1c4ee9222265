#include "daemon/core/session/binding.h"

#include <inttypes.h>

static enum status measure_member(const struct binding *binding, const struct claim *claim,
                                  uint64_t *size_bytes, struct error *error)
{
    const struct members *set = members_of(binding->buffer);
    if (claim->writes)
        return failure(error, STATUS_DENIED,
                       "set %s cannot be written: a set is replaced whole, or appended to",
                       set->volume->name);
    if (binding->member >= members_index(set)->count)
        return failure(error, STATUS_NOT_FOUND, "%s is tensor %u of set %s, which has %zu",
                       claim->name, binding->member, set->volume->name, members_index(set)->count);
    *size_bytes = members_bytes(set, binding->member);
    return STATUS_OK;
}

static enum status measure(const struct binding *binding, const struct claim *claim,
                           uint64_t *size_bytes, struct error *error)
{
    if (binding->kind == BUFFER_MEMBER)
        return measure_member(binding, claim, size_bytes, error);
    if (binding->member)
        return failure(error, STATUS_INVALID, "%s names a member, but is not in a set",
                       claim->name);
    *size_bytes = binding->buffer ? binding->buffer->size_bytes : claim->stream_bytes;
    return STATUS_OK;
}

static enum status check_bounds(const struct binding *binding, const struct claim *claim,
                                struct extent extent, struct error *error)
{
    const uint64_t offset = binding->offset_bytes;
    uint64_t size_bytes;
    if (measure(binding, claim, &size_bytes, error))
        return error->status;
    if (offset & (element_size(claim->view->type) - 1))
        return failure(error, STATUS_INVALID, "%s starts at byte %" PRIu64 ", inside an element",
                       claim->name, offset);
    if (offset > size_bytes || (uint64_t)-extent.first > offset ||
        (uint64_t)extent.end > size_bytes - offset)
        return failure(error, STATUS_INVALID,
                       "%s spans bytes %" PRId64 " to %" PRId64 " from byte %" PRIu64
                       ", but its %s has %" PRIu64,
                       claim->name, extent.first, extent.end, offset,
                       buffer_traits[binding->kind].name, size_bytes);
    return STATUS_OK;
}

enum status binding_init_measured(struct binding *binding, const struct session *session,
                                  const struct place *place, const struct claim *claim,
                                  struct extent extent, struct error *error)
{
    struct binding found = {BUFFER_STREAM, place->member, NULL, place->offset_bytes};
    *binding = found;
    if (place->kind == PLACE_NONE)
        return failure(error, STATUS_INVALID, "%s has no data", claim->name);
    if (place->kind == PLACE_HANDLE) {
        if (!(found.buffer = handles_find(&session->handles, place->handle)) ||
            found.buffer->kind == BUFFER_KEPT)
            return failure(error, STATUS_NOT_FOUND,
                           "%s has the handle %" PRIu64 ", which is not open", claim->name,
                           place->handle);
        found.kind = found.buffer->kind;
    }
    if (check_bounds(&found, claim, extent, error))
        return error->status;
    if (found.buffer)
        buffer_hold(found.buffer);
    *binding = found;
    return STATUS_OK;
}

enum status binding_init(struct binding *binding, const struct session *session,
                         const struct place *place, const struct claim *claim, struct error *error)
{
    return binding_init_measured(binding, session, place, claim, matrix_extent(claim->view), error);
}

void binding_fini(struct binding *binding)
{
    if (binding->buffer)
        buffer_drop(binding->buffer);
    *binding = (struct binding){0};
}
