#include "tests/bench/sharing/counters.h"

#include <jansson.h>
#include <math.h>
#include <stdlib.h>

static double figure(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    return json_is_number(value) ? json_number_value(value) : NAN;
}

static double over_devices(const json_t *stats, const char *key)
{
    const json_t *devices = json_object_get(stats, "devices");
    double sum = devices ? 0 : NAN;
    for (size_t i = 0; i < json_array_size(devices); i++)
        sum += figure(json_array_get(devices, i), key);
    return sum;
}

struct counters counters_read(gemmd *connection)
{
    char *text = NULL;
    json_t *stats = gemmd_stats(connection, &text) == GEMMD_OK ? json_loads(text, 0, NULL) : NULL;
    const struct counters counters = {
        .problems = figure(stats, "problems"),
        .launches = figure(stats, "launches"),
        .stacked_problems = figure(stats, "stacked_problems"),
        .busy_seconds = over_devices(stats, "busy_seconds"),
        .allocations = over_devices(stats, "allocations"),
        .device_bytes = over_devices(stats, "pool_used_bytes"),
    };
    json_decref(stats);
    free(text);
    return counters;
}

void counters_explain(gemmd *connection, const struct counters *before, struct row *row)
{
    const struct counters after = counters_read(connection);
    const double problems = after.problems - before->problems;
    const double launches = after.launches - before->launches;
    row_detail(row, "batch", problems / launches);
    row_detail(row, "batch_us", (after.busy_seconds - before->busy_seconds) * 1e6 / launches);
    row_detail(row, "stacked_percent",
               100 * (after.stacked_problems - before->stacked_problems) / problems);
    row_detail(row, "allocations", after.allocations - before->allocations);
}
