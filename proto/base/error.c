#include "proto/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void error_format(struct error *error, enum status status, const char *format, ...)
{
    struct error result = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result.message, sizeof result.message, format, arguments);
    va_end(arguments);
    *error = result;
}

const char *status_name(enum status status)
{
    static const char *const names[STATUS_COUNT] = {
        "ok",        "invalid",      "unsupported", "not_found",  "denied",
        "quota",     "no_memory",    "stale",       "dependency", "deadline",
        "cancelled", "disconnected", "device_lost", "storage",
    };
    return (unsigned)status < STATUS_COUNT ? names[status] : "unknown";
}
