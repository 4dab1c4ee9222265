#include "proto/problem/checkpoint.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "proto/base/name.h"

enum status shape_check(const struct shape *shape, uint64_t *size_bytes, struct error *error)
{
    if (element_bits(shape->type) == 0)
        return failure(error, STATUS_UNSUPPORTED, "the type %d is unknown", shape->type);
    if (shape->rank < 0 || shape->rank > LIMIT_RANK)
        return failure(error, STATUS_INVALID, "a tensor has %d dimensions, but the limit is %d",
                       shape->rank, LIMIT_RANK);
    int64_t count = 1;
    bool empty = false;
    for (int i = 0; i < shape->rank; i++) {
        const int64_t side = shape->sides[i];
        if (side < 0 || side > LIMIT_DIMENSION)
            return failure(error, STATUS_INVALID,
                           "dimension %d is %" PRId64 ", but a dimension is from 0 to %d", i, side,
                           LIMIT_DIMENSION);
        empty |= side == 0;
        if (side > 0 && (__builtin_mul_overflow(count, side, &count) || count > LIMIT_SPAN))
            return failure(error, STATUS_INVALID, "a tensor has more than 2^48 elements");
    }
    const int64_t bits = empty ? 0 : count * element_bits(shape->type);
    if (bits % 8 != 0)
        return failure(error, STATUS_INVALID, "%" PRId64 " elements of %s do not fill whole bytes",
                       count, element_name(shape->type));
    *size_bytes = (uint64_t)bits / 8;
    return STATUS_OK;
}

static bool make_room(struct checkpoint *checkpoint)
{
    if (checkpoint->count < checkpoint->capacity)
        return true;
    const size_t capacity = checkpoint->capacity ? 2 * checkpoint->capacity : 1;
    struct array *arrays = realloc(checkpoint->arrays, capacity * sizeof *arrays);
    if (!arrays)
        return false;
    checkpoint->arrays = arrays;
    checkpoint->capacity = capacity;
    return true;
}

enum status checkpoint_add(struct checkpoint *checkpoint, const char *name, size_t name_length,
                           const struct shape *shape, struct error *error)
{
    struct array array = {.shape = *shape, .offset_bytes = checkpoint->size_bytes};
    name = name_length ? name : "";
    if (checkpoint->count == LIMIT_SET_TENSORS)
        return failure(error, STATUS_INVALID, "a set holds at most %d tensors", LIMIT_SET_TENSORS);
    if (name_check_tensor(name, name_length, error))
        return STATUS_INVALID;
    if (shape_check(shape, &array.size_bytes, error))
        return failure(error, error->status, "tensor '%.*s': %s", (int)name_length, name,
                       error->message);
    if (array.size_bytes + checkpoint->size_bytes > (uint64_t)LIMIT_SPAN)
        return failure(error, STATUS_INVALID, "a set has more than 2^48 bytes");
    if (!make_room(checkpoint) || !(array.name = strndup(name, name_length)))
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of tensors");
    checkpoint->arrays[checkpoint->count++] = array;
    checkpoint->size_bytes += array.size_bytes;
    return STATUS_OK;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(((const struct array *)a)->name, ((const struct array *)b)->name);
}

enum status checkpoint_finish(struct checkpoint *checkpoint, struct error *error)
{
    if (checkpoint->count > 1)
        qsort(checkpoint->arrays, checkpoint->count, sizeof *checkpoint->arrays, compare_names);
    for (size_t i = 1; i < checkpoint->count; i++)
        if (compare_names(&checkpoint->arrays[i - 1], &checkpoint->arrays[i]) == 0)
            return failure(error, STATUS_INVALID, "two tensors are named '%s'",
                           checkpoint->arrays[i].name);
    return STATUS_OK;
}

/* One byte more, so that an empty checkpoint has data too. */
static size_t mapped_bytes(const struct checkpoint *checkpoint)
{
    return checkpoint->size_bytes + checkpoint->listing_bytes + 1;
}

enum {
    PAGE_BYTES = 4096
};

/* A process has a limit on mappings, and a daemon can hold more small sets than that. */
static bool is_small(size_t size_bytes)
{
    return size_bytes < (16 << 20);
}

/* Zeroed, and with every page touched. */
static void *allocate(size_t size_bytes)
{
    if (is_small(size_bytes)) {
        void *data = malloc(size_bytes);
        if (data)
            explicit_bzero(data, size_bytes);
        return data;
    }
    volatile char *data =
        mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (data == MAP_FAILED)
        return NULL;
    /* MAP_POPULATE would keep every other thread from mapping anything until it was done. */
    for (size_t at = 0; at < size_bytes; at += PAGE_BYTES)
        data[at] = 0;
    return (void *)data;
}

/* The allocator would keep a small one's pages, in the heap of whichever thread made it. */
static void release(unsigned char *data, size_t size_bytes)
{
    if (!is_small(size_bytes)) {
        munmap(data, size_bytes);
        return;
    }
    const size_t lead_bytes = -(uintptr_t)data % PAGE_BYTES;
    if (size_bytes >= lead_bytes + PAGE_BYTES)
        madvise(data + lead_bytes, (size_bytes - lead_bytes) / PAGE_BYTES * PAGE_BYTES,
                MADV_DONTNEED);
    free(data);
}

enum status checkpoint_map(struct checkpoint *checkpoint, struct error *error)
{
    if (checkpoint->most_bytes && checkpoint->size_bytes > checkpoint->most_bytes)
        return failure(error, STATUS_NO_MEMORY,
                       "it has %" PRIu64 " bytes, but there is room for %" PRIu64,
                       checkpoint->size_bytes, checkpoint->most_bytes);
    void *data = allocate(mapped_bytes(checkpoint));
    if (!data)
        return failure(error, STATUS_NO_MEMORY, "no host memory for a set of %" PRIu64 " bytes",
                       checkpoint->size_bytes);
    checkpoint->data = data;
    return STATUS_OK;
}

const struct array *checkpoint_find(const struct checkpoint *checkpoint, const char *name)
{
    const struct array key = {.name = (char *)name};
    if (checkpoint->count == 0)
        return NULL;
    return bsearch(&key, checkpoint->arrays, checkpoint->count, sizeof key, compare_names);
}

void checkpoint_fini(struct checkpoint *checkpoint)
{
    for (size_t i = 0; i < checkpoint->count; i++)
        free(checkpoint->arrays[i].name);
    free(checkpoint->arrays);
    if (checkpoint->data)
        release(checkpoint->data, mapped_bytes(checkpoint));
    *checkpoint = (struct checkpoint){0};
}
