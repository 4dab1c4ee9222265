#include "daemon/core/settings.h"

#include <unistd.h>

void settings_init(struct settings *settings)
{
    const uint64_t host_bytes = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    *settings = (struct settings){
        .defaults = {.share = 1, .sessions = LIMIT_SESSIONS},
        .device_bytes = UNLIMITED,
        .host_bytes = host_bytes / 4 * 3,
        .sessions = LIMIT_SESSIONS,
        .lease_ms = 30000,
        .stall_ms = 30000,
        .hang_ms = 60000,
    };
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        settings->defaults.quota_bytes[resource] = UNLIMITED;
}
