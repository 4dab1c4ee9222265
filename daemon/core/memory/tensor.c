#include "daemon/core/memory/tensor.h"

#include <stdlib.h>
#include <sys/param.h>

#include "daemon/core/memory/eviction.h"

static void destroy(struct buffer *buffer)
{
    struct tensor *tensor = tensor_of_buffer(buffer);
    if (buffer->data)
        tensor->vault->tensor_bytes -= buffer->size_bytes;
    allotment_release(&tensor->memory);
    damage_fini(&tensor->damage);
    free(tensor);
}

struct tensor *tensor_create(struct vault *vault, uint64_t size_bytes)
{
    struct tensor *tensor = malloc(sizeof *tensor);
    if (!tensor)
        return NULL;
    *tensor =
        (struct tensor){.buffer = {BUFFER_TENSOR, 1, destroy, NULL, size_bytes}, .vault = vault};
    for (int line = 0; line < LINE_COUNT; line++)
        list_init(&tensor->lines[line]);
    return tensor;
}

enum verdict tensor_allot(struct tensor *tensor, struct tenant *tenant, struct error *error)
{
    /* The smallest takes a whole block, and must not have it outside the quota. */
    const struct charge charge = {tenant, RESOURCE_DEVICE, false,
                                  MAX(tensor->buffer.size_bytes, POOL_ALIGN_BYTES)};
    const enum verdict verdict =
        eviction_allot(tensor->vault, NULL, &charge, &tensor->memory, error);
    if (verdict != VERDICT_GRANTED)
        return verdict;
    tensor->buffer.data = tensor->memory.data;
    tensor->vault->tensor_bytes += tensor->buffer.size_bytes;
    return VERDICT_GRANTED;
}

void tensor_note_write(struct tensor *tensor, const struct matrix *view, uint64_t offset_bytes,
                       bool failed)
{
    if (!failed && !tensor_is_damaged(tensor))
        return;
    const struct extent extent = matrix_extent(view);
    const int64_t offset = (int64_t)offset_bytes;
    struct patch write = {*view, {offset + extent.first, offset + extent.end}};
    write.view.data = (void *)(uintptr_t)offset_bytes;
    if (failed)
        damage_add(&tensor->damage, &write);
    else
        damage_mend(&tensor->damage, &write);
}
