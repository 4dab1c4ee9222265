#include "client/lib/api/sized.h"

#include <inttypes.h>
#include <string.h>

#include "client/include/gemmd.h"
#include "client/lib/memory/sizes.h"

enum {
    MAX_BYTES = 4096
};

/* `last` is the last field that the struct had at first, and never changes. */
#define SIZED(type, last)                                                                          \
    {                                                                                              \
#type, offsetof(type, last) + sizeof((type){0}.last), sizeof(type)                         \
    }

const struct sized sized_options = SIZED(gemmd_options, flags);
const struct sized sized_info = SIZED(gemmd_info, shared_memory);
const struct sized sized_file = SIZED(gemmd_file, changed_ns);
const struct sized sized_array = SIZED(gemmd_array, data);
const struct sized sized_set_info = SIZED(gemmd_set_info, flags);
const struct sized sized_problem = SIZED(gemmd_problem, flags);
const struct sized sized_quantized = SIZED(gemmd_quantized, block_cols);
const struct sized sized_layer = SIZED(gemmd_layer, flags);
const struct sized sized_lookup = SIZED(gemmd_lookup, flags);

static size_t size_of(const void *given)
{
    return *(const size_t *)given;
}

static enum status refuse_size(const struct sized *type, size_t size, size_t wanted,
                               struct error *error)
{
    return failure(error, STATUS_INVALID,
                   "a %s has the size %zu, not %zu: start it from its _INIT macro", type->name,
                   size, wanted);
}

enum status sized_check_size(const struct sized *type, const void *given, struct error *error)
{
    const size_t size = size_of(given);
    if (size < type->first_bytes || size > MAX_BYTES || size % sizeof size)
        return refuse_size(type, size, type->known_bytes, error);
    return STATUS_OK;
}

enum status sized_check(const struct sized *type, const void *given, struct error *error)
{
    if (sized_check_size(type, given, error))
        return STATUS_INVALID;
    for (size_t at = type->known_bytes; at < size_of(given); at++)
        if (((const unsigned char *)given)[at])
            return failure(error, STATUS_UNSUPPORTED,
                           "a %s sets a field, at byte %zu, that libgemmd %s does not know",
                           type->name, at, GEMMD_RELEASE);
    return STATUS_OK;
}

static const void *element(const void *array, size_t index)
{
    return (const char *)array + index * size_of(array);
}

enum status sized_check_element(const struct sized *type, const void *array, size_t index,
                                struct error *error)
{
    const void *given = element(array, index);
    if (size_of(given) != size_of(array))
        return refuse_size(type, size_of(given), size_of(array), error);
    return sized_check(type, given, error);
}

const void *sized_read(const struct sized *type, const void *array, size_t index, void *spare)
{
    const size_t size = size_of(array);
    if (size >= type->known_bytes)
        return element(array, index);
    memset(mempcpy(spare, element(array, index), size), 0, type->known_bytes - size);
    return spare;
}

void sized_fill(const struct sized *type, void *given, const void *known)
{
    memcpy((size_t *)given + 1, (const size_t *)known + 1,
           least(size_of(given), type->known_bytes) - sizeof(size_t));
}

enum status sized_check_flags(uint64_t flags, uint64_t known, struct error *error)
{
    if (flags & ~known)
        return failure(error, STATUS_UNSUPPORTED, "libgemmd %s does not know the flags 0x%" PRIx64,
                       GEMMD_RELEASE, flags & ~known);
    return STATUS_OK;
}
