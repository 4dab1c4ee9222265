#include "client/lib/api.h"

#include <assert.h>
#include <inttypes.h>
#include <string.h>

#include "proto/element.h"

enum {
    MAX_STRUCT_BYTES = 4096
};

static_assert((int)GEMMD_STORAGE == (int)STATUS_STORAGE, "statuses are cast, not translated");
static_assert((int)GEMMD_BOOL == (int)ELEMENT_BOOL, "types are cast, not translated");

static _Thread_local struct error last_failure;

gemmd_status api_report(enum status status, const struct error *error)
{
    if (status)
        last_failure = *error;
    return (gemmd_status)status;
}

gemmd_status api_refuse_null(const char *function, const char *argument)
{
    error_format(&last_failure, STATUS_INVALID, "%s: `%s` is NULL", function, argument);
    return GEMMD_INVALID;
}

enum status api_check_size(size_t size, size_t known_bytes, const char *type, struct error *error)
{
    if (size < known_bytes || size > MAX_STRUCT_BYTES || size % sizeof size)
        return failure(error, STATUS_INVALID,
                       "a %s has the size %zu, not %zu: start it from its _INIT macro", type, size,
                       known_bytes);
    return STATUS_OK;
}

enum status api_check_struct(const void *given, size_t known_bytes, const char *type,
                             struct error *error)
{
    const size_t size = *(const size_t *)given;
    if (api_check_size(size, known_bytes, type, error))
        return STATUS_INVALID;
    for (size_t at = known_bytes; at < size; at++)
        if (((const unsigned char *)given)[at])
            return failure(error, STATUS_UNSUPPORTED,
                           "a %s sets a field, at byte %zu, that libgemmd %s does not know", type,
                           at, GEMMD_RELEASE);
    return STATUS_OK;
}

const void *api_element(const void *array, size_t index)
{
    return (const char *)array + index * *(const size_t *)array;
}

enum status api_check_element(const void *array, size_t index, size_t known_bytes, const char *type,
                              struct error *error)
{
    const size_t *size = api_element(array, index), first_size = *(const size_t *)array;
    if (*size != first_size)
        return failure(error, STATUS_INVALID,
                       "a %s has the size %zu, not %zu: start it from its _INIT macro", type, *size,
                       first_size);
    return api_check_struct(size, known_bytes, type, error);
}

void api_fill_struct(void *given, const void *known, size_t known_bytes)
{
    memcpy((size_t *)given + 1, (const size_t *)known + 1, known_bytes - sizeof(size_t));
}

enum status api_check_flags(uint64_t flags, uint64_t known, struct error *error)
{
    if (flags & ~known)
        return failure(error, STATUS_UNSUPPORTED, "libgemmd %s does not know the flags 0x%" PRIx64,
                       GEMMD_RELEASE, flags & ~known);
    return STATUS_OK;
}

const char *gemmd_error(void)
{
    return last_failure.message;
}

const char *gemmd_status_name(gemmd_status status)
{
    return status == GEMMD_PENDING ? "pending" : status_name((enum status)status);
}

const char *gemmd_release(void)
{
    return GEMMD_RELEASE;
}
