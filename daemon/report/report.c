/* Jansson's setters take over their value and fail on NULL, so a failure anywhere spreads upward as
 * NULL and nothing leaks. */
#include "daemon/report/report.h"

#include <jansson.h>

#include "daemon/report/figures.h"

static json_t *drop(json_t *json)
{
    json_decref(json);
    return NULL;
}

static json_t *with(json_t *object, const char *key, json_t *value)
{
    return json_object_set_new(object, key, value) == 0 ? object : drop(object);
}

static json_t *append(json_t *array, json_t *value)
{
    return json_array_append_new(array, value) == 0 ? array : drop(array);
}

static json_t *integer(uint64_t value)
{
    return json_integer(value > INT64_MAX ? INT64_MAX : (json_int_t)value);
}

static json_t *scaled(const struct figure *figure, uint64_t value)
{
    return figure->per_second > 0 ? json_real((double)value / figure->per_second) : integer(value);
}

static json_t *histogram_json(const struct figure *figure, const struct histogram *histogram)
{
    json_t *buckets = json_array();
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        if (histogram->buckets[i] == 0)
            continue;
        json_t *bound = i + 1 < HISTOGRAM_BUCKETS ? scaled(figure, UINT64_C(1) << i) : json_null();
        json_t *bucket = with(json_object(), "le", bound);
        buckets = append(buckets, with(bucket, "count", integer(histogram->buckets[i])));
    }
    json_t *json = with(json_object(), "count", integer(histogram->count));
    json = with(json, "sum", scaled(figure, histogram->sum));
    return with(json, "buckets", buckets);
}

static json_t *errors_json(const uint64_t *counts)
{
    json_t *json = json_object();
    for (enum status status = STATUS_OK + 1; status < STATUS_COUNT; status++)
        json = with(json, status_name(status), integer(counts[status]));
    return json;
}

static json_t *figure_json(const struct figure *figure, const void *value)
{
    switch (figure->kind) {
    case FIGURE_REAL:
        return json_real(*(const double *)value);
    case FIGURE_HISTOGRAM:
        return histogram_json(figure, value);
    case FIGURE_BY_STATUS:
        return errors_json(value);
    default:
        return scaled(figure, *(const uint64_t *)value);
    }
}

static json_t *with_figures(json_t *object, const struct figure *figures, const void *stats)
{
    for (const struct figure *figure = figures; figure->name; figure++)
        object = with(object, figure->name, figure_json(figure, figure_in(figure, stats)));
    return object;
}

static json_t *named(const char *name)
{
    return with(json_object(), "name", json_string(name));
}

static json_t *kernels_json(const struct device *device)
{
    json_t *json = json_array();
    const char *name;
    uint64_t launches;
    for (int i = 0; device->ops->variant(device, i, &name, &launches); i++)
        json = append(json, with(named(name), "launches", integer(launches)));
    return json;
}

static json_t *device_json(const struct device_stats *stats)
{
    const struct device *device = stats->device;
    json_t *json = with(named(device->name), "model", json_string(device->model));
    json = with(json, "memory_bytes", integer(device->memory_bytes));
    json = with(json, "workspace_bytes", integer(device->workspace_bytes));
    json = with_figures(json, device_figures, stats);
    return with(json, "kernels", kernels_json(device));
}

static json_t *with_device_totals(json_t *json, const struct stats *stats)
{
    struct device_stats total = {0};
    for (size_t i = 0; i < stats->device_count; i++) {
        total.launches += stats->devices[i].launches;
        total.shared_launches += stats->devices[i].shared_launches;
        total.stacked_problems += stats->devices[i].stacked_problems;
        total.tensor_bytes += stats->devices[i].tensor_bytes;
    }
    json = with(json, "launches", integer(total.launches));
    json = with(json, "shared_launches", integer(total.shared_launches));
    json = with(json, "stacked_problems", integer(total.stacked_problems));
    return with(json, "tensor_bytes", integer(total.tensor_bytes));
}

static char *dump(json_t *json)
{
    char *text = json_dumps(json, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    json_decref(json);
    return text;
}

char *report_format(const struct stats *stats)
{
    json_t *tenants = json_array(), *devices = json_array();
    for (size_t i = 0; i < stats->tenant_count; i++) {
        const struct tenant_stats *tenant = &stats->tenants[i];
        tenants = append(tenants, with_figures(named(tenant->name), tenant_figures, tenant));
    }
    for (size_t i = 0; i < stats->device_count; i++)
        devices = append(devices, device_json(&stats->devices[i]));

    json_t *json = with(json_object(), "release", json_string(GEMMD_RELEASE));
    json = with(json, "draining", json_boolean(stats->draining));
    json = with_figures(json, daemon_figures, stats);
    json = with_device_totals(json, stats);
    json = with_figures(json, tenant_figures, &stats->total);
    json = with(with(json, "tenants", tenants), "devices", devices);

    return dump(json);
}

static json_t *session_json(const struct session_stats *stats)
{
    json_t *json = with(json_object(), "session", integer(stats->number));
    json = with(json, "tenant", json_string(stats->tenant));
    json = with(json, "origin", json_string(stats->origin));
    json = with(json, "device", integer(stats->device));
    json = with(json, "open_requests", integer(stats->open_requests));
    json = with(json, "handles", integer(stats->handles));
    json = with(json, "tensor_bytes", integer(stats->tensor_bytes));
    json = with(json, "region_bytes", integer(stats->region_bytes));
    json = with(json, "flight_bytes", integer(stats->flight_bytes));
    return with(json, "device_seconds", json_real((double)stats->device_ns / 1e9));
}

char *report_format_sessions(const struct session_stats *sessions, size_t count)
{
    json_t *json = json_array();
    for (size_t i = 0; i < count; i++)
        json = append(json, session_json(&sessions[i]));
    return dump(json);
}
