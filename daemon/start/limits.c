#include "daemon/start/limits.h"

#include <inttypes.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "daemon/store/file.h"
#include "daemon/system/capacity.h"
#include "daemon/system/log.h"

enum {
    /* The loop, the drivers, the store and the metrics page's connections. */
    RESERVED = 384,
    RESERVED_FILES = 32, /* Of those, for loaded sets. */
    /* Twice what a local session holds, which leaves room for connections that have none. */
    PER_SESSION = 4,

    /* Libraries, threads, heaps, large blocks of malloc's and connections with no session. */
    RESERVED_MAPPINGS = 8192
};

static uint64_t raise_limit(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    const struct rlimit raised = {limit.rlim_max, limit.rlim_max};
    return setrlimit(RLIMIT_NOFILE, &raised) == 0 ? raised.rlim_cur : limit.rlim_cur;
}

static void fit_descriptors(struct settings *settings)
{
    const uint64_t limit = raise_limit();
    const uint64_t needed = RESERVED + (uint64_t)PER_SESSION * settings->sessions;
    files_allow_open(RESERVED_FILES + (limit - MIN(limit, needed)) / 2);
    if (limit >= needed)
        return;
    const uint32_t fit =
        limit > RESERVED + PER_SESSION ? (uint32_t)(limit - RESERVED) / PER_SESSION : 1;
    log_warning("max_sessions is lowered to %" PRIu32 ": %" PRIu32 " need %" PRIu64
                " open files, but the limit is %" PRIu64,
                fit, settings->sessions, needed, limit);
    settings->sessions = fit;
}

void limits_fit(struct settings *settings)
{
    const struct capacity capacity = capacity_read("");
    fit_descriptors(settings);
    const uint64_t others = MIN(RESERVED_MAPPINGS + settings->sessions, capacity.mappings / 2);
    settings->regions = (uint32_t)(capacity.mappings - others);

    log_write(capacity.memory_is_capped ? LOG_LEVEL_INFO : LOG_LEVEL_DEBUG,
              "limits: %.1f GiB of memory, %d processors, %" PRIu32 " sessions, %" PRIu32
              " regions",
              (double)capacity.memory_bytes / (1 << 30), capacity.processors, settings->sessions,
              settings->regions);
    if (settings->host_bytes > capacity.memory_bytes)
        log_warning("max_host_bytes is above the %" PRIu64
                    " bytes of memory that the daemon may use, so clients can have it killed",
                    capacity.memory_bytes);
}
