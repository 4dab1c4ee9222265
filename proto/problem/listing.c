#include "proto/problem/listing.h"

#include <inttypes.h>
#include <string.h>

size_t listing_entry_bytes(const char *name, int rank)
{
    return strlen(name) + 1 + (2 + (size_t)rank) * sizeof(int64_t);
}

char *listing_write(char *to, const char *name, const struct shape *shape)
{
    const int64_t header[] = {shape->type, shape->rank};
    to = mempcpy(stpcpy(to, name) + 1, header, sizeof header);
    return mempcpy(to, shape->sides, (size_t)shape->rank * sizeof(int64_t));
}

/* Gives the end of the entry, or NULL when there is no whole one. */
static const char *read_entry(const char *at, const char *end, struct shape *shape)
{
    int64_t header[2];
    at += strnlen(at, (size_t)(end - at));
    if ((size_t)(end - at) < 1 + sizeof header)
        return NULL;
    memcpy(header, at + 1, sizeof header);
    at += 1 + sizeof header;
    if (header[0] < 0 || header[0] > INT32_MAX || header[1] < 0 || header[1] > LIMIT_RANK ||
        header[1] > (end - at) / (int64_t)sizeof(int64_t))
        return NULL;
    *shape = (struct shape){.type = (enum element)header[0], .rank = (int)header[1]};
    memcpy(shape->sides, at, (size_t)shape->rank * sizeof(int64_t));
    return at + shape->rank * sizeof(int64_t);
}

static enum status read_entries(const struct checkpoint *from, const char *at,
                                struct checkpoint *found, struct error *error)
{
    const char *end = at + from->listing_bytes;
    while (found->count < from->listed_count) {
        struct shape shape;
        const char *name = at;
        if (!(at = read_entry(at, end, &shape)))
            return failure(error, STATUS_INVALID,
                           "entry %zu of the listing is cut short or damaged", found->count);
        if (checkpoint_add(found, name, strlen(name), &shape, error))
            return error->status;
    }
    if (at != end)
        return failure(error, STATUS_INVALID, "the listing goes on after its %zu entries",
                       found->count);
    if (found->size_bytes != from->size_bytes)
        return failure(error, STATUS_INVALID,
                       "the listed tensors have %" PRIu64 " bytes, but %" PRIu64 " came with them",
                       found->size_bytes, from->size_bytes);
    return checkpoint_finish(found, error);
}

enum status listing_read(struct checkpoint *checkpoint, const char *listing, struct error *error)
{
    struct checkpoint found = {0};
    if (read_entries(checkpoint, listing, &found, error)) {
        checkpoint_fini(&found);
        return error->status;
    }
    checkpoint->arrays = found.arrays;
    checkpoint->count = found.count;
    checkpoint->capacity = found.capacity;
    return STATUS_OK;
}
