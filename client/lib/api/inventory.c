#include "client/lib/api/inventory.h"

#include <stdlib.h>
#include <string.h>

#include "client/lib/api/set.h"
#include "client/lib/api/sized.h"
#include "client/lib/api/tensor.h"
#include "client/lib/memory/excerpt.h"
#include "client/lib/memory/sizes.h"
#include "proto/base/name.h"
#include "proto/problem/listing.h"

/* The one block that a request owns. */
struct copies {
    char name[sizeof(struct set_name)], version[sizeof((gemmd_set_info){0}.version)];
    struct error file_failure;

    /* These follow the parts, and move on as they are filled. */
    Gemmd__Wire__TensorInfo **pointers;
    int64_t *sides;
    char *listing;
    struct part {
        Gemmd__Wire__TensorInfo info;
        struct excerpt excerpt;
    } parts[];
};

/* One of the caller's arrays, checked. */
struct entry {
    gemmd_array array;
    struct shape shape;
    uint64_t size_bytes;
};

static enum status read_entry(const gemmd_array *arrays, size_t index, struct entry *entry,
                              struct error *error)
{
    gemmd_array spare, *array = &entry->array;
    *entry = (struct entry){.array.name = ""};
    if (sized_check_element(&sized_array, arrays, index, error))
        return error->status;
    *array = *(const gemmd_array *)sized_read(&sized_array, arrays, index, &spare);
    array->name = array->name ? array->name : "";
    if (tensor_read_shape(array, &entry->shape, &entry->size_bytes, error) ||
        name_check_tensor(array->name, strlen(array->name), error))
        return error->status;
    if (array->file ? array->data != NULL : array->file_offset_bytes != 0)
        return failure(error, STATUS_INVALID, "the array '%s' has %s", array->name,
                       array->file ? "both data and a file" : "an offset, but no file");
    if (entry->size_bytes && !array->data && !array->file)
        return failure(error, STATUS_INVALID, "the array '%s' has no data", array->name);
    return array->file ? sized_check(&sized_file, array->file, error) : STATUS_OK;
}

static enum status blame(size_t index, size_t count, struct error *error)
{
    return count > 1 ? failure(error, error->status, "array %zu: %s", index, error->message)
                     : error->status;
}

static enum status create_copies(struct inventory *inventory, struct request *request,
                                 const gemmd_array *arrays, size_t count, struct error *error)
{
    size_t side_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct entry entry;
        if (read_entry(arrays, i, &entry, error))
            return blame(i, count, error);
        side_count += (size_t)entry.shape.rank;
        inventory->listing_bytes += listing_entry_bytes(entry.array.name, entry.shape.rank);
    }
    struct copies *copies = request->owned =
        malloc(sizeof *copies + count * (sizeof *copies->parts + sizeof(void *)) +
               side_count * sizeof(int64_t) + inventory->listing_bytes);
    if (!copies)
        return out_of_memory(error);
    copies->file_failure.status = STATUS_OK;
    inventory->tensors = copies->pointers = (Gemmd__Wire__TensorInfo **)(copies->parts + count);
    copies->sides = (int64_t *)(copies->pointers + count);
    inventory->listing = copies->listing = (char *)(copies->sides + side_count);
    return STATUS_OK;
}

static void describe(struct copies *copies, Gemmd__Wire__TensorInfo *info,
                     const struct entry *entry)
{
    *copies->pointers++ = info;
    gemmd__wire__tensor_info__init(info);
    info->name = (ProtobufCBinaryData){strlen(entry->array.name), (uint8_t *)copies->listing};
    info->type = (Gemmd__Wire__Type)entry->shape.type;
    info->n_shape = (size_t)entry->shape.rank;
    info->shape = copies->sides;
    copies->sides = mempcpy(info->shape, entry->shape.sides, info->n_shape * sizeof(int64_t));
    copies->listing = listing_write(copies->listing, entry->array.name, &entry->shape);
}

/* NULL when the input would be too long. */
static struct binding *add_input(struct request *request, const struct matrix *bytes,
                                 struct error *error)
{
    if (matrix_bytes(bytes) > LIMIT_SPAN - request->streams.input_bytes) {
        error_format(error, STATUS_INVALID, "the set has more than 2^48 bytes");
        return NULL;
    }
    struct binding *binding = request_add_binding(request);
    stream_add_input(&request->streams, binding, bytes, 1);
    return binding;
}

static enum status add_array(const struct blocks *blocks, struct request *request,
                             struct part *part, const struct entry *entry, struct error *error)
{
    struct copies *copies = request->owned;
    const gemmd_array *array = &entry->array;
    describe(copies, &part->info, entry);
    if (entry->size_bytes == 0)
        return STATUS_OK;
    const struct matrix bytes = stream_bytes(array->data, entry->size_bytes);
    struct binding *binding = add_input(request, &bytes, error);
    if (!binding)
        return error->status;
    if (!array->file)
        return blocks_hold(blocks, binding, &bytes, "the array", error);
    binding->excerpt = &part->excerpt;
    request->streams.file_failure = &copies->file_failure;
    return excerpt_init(&part->excerpt, (const char *)part->info.name.data, array->file,
                        array->file_offset_bytes, entry->size_bytes, error);
}

enum status inventory_init(struct inventory *inventory, const struct blocks *blocks,
                           struct request *request, const char *name, const char *version,
                           const gemmd_array *arrays, size_t count, struct error *error)
{
    *inventory = (struct inventory){0};
    if (set_name_field(name, strlen(name), &inventory->name, error) ||
        set_version_field(version, &inventory->version, error) ||
        (count > 0 && sized_check_size(&sized_array, arrays, error)) ||
        create_copies(inventory, request, arrays, count, error))
        return error->status;
    struct copies *copies = request->owned;
    inventory->name.data = memcpy(copies->name, name, inventory->name.len);
    if (version)
        inventory->version.data = memcpy(copies->version, version, inventory->version.len);
    for (size_t i = 0; i < count; i++) {
        struct entry entry;
        if (read_entry(arrays, i, &entry, error) ||
            add_array(blocks, request, &copies->parts[i], &entry, error))
            return blame(i, count, error);
    }
    return STATUS_OK;
}

enum status inventory_add_listing(const struct inventory *inventory, struct request *request,
                                  struct error *error)
{
    const struct matrix bytes = stream_bytes(inventory->listing, inventory->listing_bytes);
    return add_input(request, &bytes, error) ? STATUS_OK : error->status;
}
