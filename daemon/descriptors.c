#include "daemon/descriptors.h"

#include <inttypes.h>
#include <sys/resource.h>

#include "daemon/log.h"

enum {
    /* The loop, the drivers, the store and the metrics page's connections. */
    RESERVED = 384,
    /* Twice what a local session holds, which leaves room for connections that have none. */
    PER_SESSION = 4
};

static uint64_t raise_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

void descriptors_fit_sessions(struct settings *settings)
{
    const uint64_t limit = raise_limit();
    const uint64_t needed = RESERVED + (uint64_t)PER_SESSION * settings->sessions;
    if (limit >= needed)
        return;
    const uint32_t fit =
        limit > RESERVED + PER_SESSION ? (uint32_t)(limit - RESERVED) / PER_SESSION : 1;
    log_warning("max_sessions is lowered to %" PRIu32 ": %" PRIu32 " need %" PRIu64
                " open files, but the limit is %" PRIu64,
                fit, settings->sessions, needed, limit);
    settings->sessions = fit;
}
