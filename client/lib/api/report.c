#include "client/lib/api/report.h"

#include <assert.h>

#include "proto/problem/element.h"

static_assert((int)GEMMD_STORAGE == (int)STATUS_STORAGE, "statuses are cast, not translated");
static_assert((int)GEMMD_E3M2 == ELEMENT_COUNT - 1, "types are cast, not translated");

static _Thread_local struct error last_failure;

gemmd_status report(enum status status, const struct error *error)
{
    if (status)
        last_failure = *error;
    return (gemmd_status)status;
}

gemmd_status report_null(const char *function, const char *argument)
{
    error_format(&last_failure, STATUS_INVALID, "%s: `%s` is NULL", function, argument);
    return GEMMD_INVALID;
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
