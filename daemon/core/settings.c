#include "daemon/core/settings.h"

void settings_init(struct settings *settings, uint64_t memory_bytes)
{
    *settings = (struct settings){
        .defaults = {.share = 1, .sessions = LIMIT_SESSIONS},
        .device_bytes = UNLIMITED,
        .host_bytes = memory_bytes / 4 * 3,
        .footprint_bytes = memory_bytes / 4 * 3,
        .bookkeeping_bytes = memory_bytes / 16,
        .regions = 48 << 10,
        .sessions = LIMIT_SESSIONS,
        .lease_ms = 30000,
        .stall_ms = 30000,
        .hang_ms = 60000,
    };
    for (int resource = 0; resource < RESOURCE_COUNT; resource++)
        settings->defaults.quota_bytes[resource] = UNLIMITED;
}
