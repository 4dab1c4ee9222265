#include "proto/base/name.h"

#include <stdbool.h>
#include <string.h>

/* Controls, and the marks that reorder or break a line of text. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code <= 0x9f) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

size_t name_character_length(const char *start, size_t length)
{
    const unsigned char *text = (const unsigned char *)start;
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    if (text[0] < 0x80)
        return !is_control(text[0]);
    const size_t count = text[0] >= 0xf0 ? 4 : text[0] >= 0xe0 ? 3 : 2;
    if (text[0] < 0xc0 || text[0] > 0xf4 || count > length)
        return 0;
    uint32_t code = text[0] & (0x7fU >> count);
    for (size_t i = 1; i < count; i++) {
        if ((text[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (text[i] & 0x3f);
    }
    const bool surrogate = code >= 0xd800 && code <= 0xdfff;
    return code < lowest[count] || code > 0x10ffff || surrogate || is_control(code) ? 0 : count;
}

/* Its messages never quote the name, which is not known to be safe to print. */
static enum status check_text(const char *what, const char *text, size_t length, size_t limit,
                              struct error *error)
{
    if (length > limit)
        return failure(error, STATUS_INVALID, "a %s's name has %zu bytes, but the limit is %zu",
                       what, length, limit);
    for (size_t at = 0, step; at < length; at += step) {
        step = name_character_length(text + at, length - at);
        if (step == 0)
            return failure(error, STATUS_INVALID,
                           "a %s's name is not printable UTF-8: byte %zu is 0x%02x", what, at,
                           (unsigned char)text[at]);
    }
    return STATUS_OK;
}

static bool is_word_character(char c)
{
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

enum status name_check_tenant(const char *text, size_t length, struct error *error)
{
    if (length == 0)
        return failure(error, STATUS_INVALID, "a tenant's name is empty");
    if (check_text("tenant", text, length, LIMIT_TENANT_NAME_BYTES, error))
        return STATUS_INVALID;
    for (size_t i = 0; i < length; i++)
        if (!is_word_character(text[i]) && (i == 0 || (text[i] != '-' && text[i] != '.')))
            return failure(error, STATUS_INVALID,
                           "'%.*s' is not a tenant's name: use letters, digits and '_', and after "
                           "the first also '-' and '.'",
                           (int)length, text);
    return STATUS_OK;
}

enum status name_check_tensor(const char *text, size_t length, struct error *error)
{
    return check_text("tensor", text, length, LIMIT_TENSOR_NAME_BYTES, error);
}

enum status name_parse_set(const char *text, size_t length, struct set_name *name,
                           struct error *error)
{
    *name = (struct set_name){0};
    const char *slash = length ? memchr(text, '/', length) : NULL;
    if (slash) {
        const size_t tenant_length = (size_t)(slash - text);
        if (name_check_tenant(text, tenant_length, error))
            return STATUS_INVALID;
        memcpy(name->tenant, text, tenant_length);
        text = slash + 1;
        length -= tenant_length + 1;
    }
    if (length == 0)
        return failure(error, STATUS_INVALID, "a set's name is empty");
    if (check_text("set", text, length, LIMIT_SET_NAME_BYTES, error))
        return STATUS_INVALID;
    if (memchr(text, '/', length) || memchr(text, ':', length))
        return failure(error, STATUS_INVALID, "'%.*s' is not a set's name: it has a '/' or a ':'",
                       (int)length, text);
    memcpy(name->set, text, length);
    return STATUS_OK;
}

enum status name_parse_loaded(const char *text, size_t length, struct set_name *name,
                              struct error *error)
{
    if (name_parse_set(text, length, name, error))
        return error->status;
    if (name->tenant[0] && strcmp(name->tenant, TENANT_SYSTEM) != 0)
        return failure(error, STATUS_INVALID, "a loaded set belongs to the tenant %s, not to %s",
                       TENANT_SYSTEM, name->tenant);
    memcpy(name->tenant, TENANT_SYSTEM, sizeof TENANT_SYSTEM);
    return STATUS_OK;
}
