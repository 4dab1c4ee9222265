#include "daemon/report/figures.h"

#define DAEMON(field) offsetof(struct stats, field)
#define TENANT(field) offsetof(struct tenant_stats, field)
#define DEVICE(field) offsetof(struct device_stats, field)

// clang-format off
const struct figure daemon_figures[] = {
    {"uptime_seconds", FIGURE_GAUGE, DAEMON(uptime_ms), 1e3, "Time since the daemon started."},
    {"sets", FIGURE_GAUGE, DAEMON(sets), 0, "Sets of all tenants."},
    {0},
};

const struct figure tenant_figures[] = {
    {"sessions", FIGURE_GAUGE, TENANT(sessions), 0, "Connected clients."},
    {"open_requests", FIGURE_GAUGE, TENANT(open_requests), 0, "Requests that have not ended."},
    {"problems", FIGURE_COUNTER, TENANT(problems), 0, "Problems that ended in a result."},
    {"flops", FIGURE_REAL, TENANT(flops), 0, "Floating-point operations of those problems."},
    {"device_seconds", FIGURE_COUNTER, TENANT(device_ns), 1e9,
     "Its problems' part of the time that their launches took."},
    {"device_bytes", FIGURE_GAUGE, TENANT(used_bytes[RESOURCE_DEVICE]), 0,
     "Device memory for its tensors, its sets' copies and scratch."},
    {"region_bytes", FIGURE_GAUGE, TENANT(used_bytes[RESOURCE_REGIONS]), 0,
     "Pinned host memory for its regions."},
    {"flight_bytes", FIGURE_GAUGE, TENANT(used_bytes[RESOURCE_FLIGHT]), 0,
     "Host memory for the inputs and outputs of its admitted requests."},
    {"set_bytes", FIGURE_GAUGE, TENANT(used_bytes[RESOURCE_SETS]), 0, "Its sets, in files or in host memory."},
    {"moved_bytes", FIGURE_COUNTER, TENANT(moved_bytes), 0,
     "Bytes that its requests moved between the host and a device."},
    {"errors", FIGURE_BY_STATUS, TENANT(errors), 0, "Requests that ended in an error."},
    {"queue_wait_seconds", FIGURE_HISTOGRAM, TENANT(queue_wait_us), 1e6,
     "Time from when a problem could run to its first launch."},
    {0},
};

const struct figure device_figures[] = {
    {"sessions", FIGURE_GAUGE, DEVICE(sessions), 0, "Sessions that live on the device."},
    {"launches", FIGURE_COUNTER, DEVICE(launches), 0, "Launches that held problems."},
    {"shared_launches", FIGURE_COUNTER, DEVICE(shared_launches), 0,
     "Launches that held problems of several sessions."},
    {"stacked_problems", FIGURE_COUNTER, DEVICE(stacked_problems), 0,
     "Problems that ran as rows of a taller one."},
    {"busy_seconds", FIGURE_COUNTER, DEVICE(busy_ns), 1e9, "Time spent on launches."},
    {"tensor_bytes", FIGURE_GAUGE, DEVICE(tensor_bytes), 0,
     "Device memory for anonymous tensors, and for sets' copies and repacks."},
    {"pool_bytes", FIGURE_GAUGE, DEVICE(pool_bytes[MEMORY_DEVICE]), 0,
     "Device memory that the pool holds."},
    {"pool_used_bytes", FIGURE_GAUGE, DEVICE(pool_used_bytes[MEMORY_DEVICE]), 0,
     "The part of the pool that is in use."},
    {"pinned_pool_bytes", FIGURE_GAUGE, DEVICE(pool_bytes[MEMORY_PINNED]), 0,
     "Host memory that the pinned pool holds, for streams."},
    {"pinned_pool_used_bytes", FIGURE_GAUGE, DEVICE(pool_used_bytes[MEMORY_PINNED]), 0,
     "The part of the pinned pool that is in use."},
    {"allocations", FIGURE_COUNTER, DEVICE(allocations), 0,
     "Times that a pool asked the device for memory."},
    {"set_hits", FIGURE_COUNTER, DEVICE(replicas.hits), 0,
     "Uses of a set's tensor that found its copy on the device."},
    {"set_misses", FIGURE_COUNTER, DEVICE(replicas.misses), 0,
     "Uses of a set's tensor that had to wait for a copy."},
    {"set_evictions", FIGURE_COUNTER, DEVICE(replicas.evictions), 0,
     "Copies of sets' tensors that were dropped to make room."},
    {"set_copied_bytes", FIGURE_COUNTER, DEVICE(replicas.copied_bytes), 0,
     "Bytes of sets that were copied to the device."},
    {"launch_problems", FIGURE_HISTOGRAM, DEVICE(launch_problems), 0,
     "Problems in a launch."},
    {0},
};
// clang-format on

const void *figure_in(const struct figure *figure, const void *stats)
{
    return (const char *)stats + figure->offset;
}
