#include "daemon/report/metrics_page.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "daemon/report/figures.h"

/* One metric, and the label that its next samples have. */
struct page {
    FILE *out;
    char metric[64];
    char label[LIMIT_TENANT_NAME_BYTES + 16];
};

static void begin_metric(struct page *page, const char *prefix, const struct figure *figure)
{
    const bool is_counter = figure->kind != FIGURE_GAUGE && figure->kind != FIGURE_HISTOGRAM;
    const char *type = is_counter                     ? "counter"
                       : figure->kind == FIGURE_GAUGE ? "gauge"
                                                      : "histogram";
    snprintf(page->metric, sizeof page->metric, "gemmd_%s%s%s", prefix, figure->name,
             is_counter ? "_total" : "");
    page->label[0] = '\0';
    fprintf(page->out, "# HELP %s %s\n# TYPE %s %s\n", page->metric, figure->help, page->metric,
            type);
}

static void begin_gauge(struct page *page, const char *name, const char *help)
{
    begin_metric(page, "", &(struct figure){name, FIGURE_GAUGE, .help = help});
}

/* Devices go by index, since two may have one name. */
static void select_device(struct page *page, size_t index)
{
    snprintf(page->label, sizeof page->label, "device=\"%zu\"", index);
}

static void put_label(FILE *out, const char *separator, const char *name, const char *value)
{
    fprintf(out, "%s%s=\"", separator, name);
    for (; *value; value++) {
        if (*value == '"' || *value == '\\' || *value == '\n')
            fputc('\\', out);
        fputc(*value == '\n' ? 'n' : *value, out);
    }
    fputc('"', out);
}

/* All of a sample but its value. `more` is further labels' names and values, in turn, up to NULL.
 */
static void begin_sample(const struct page *page, const char *suffix, const char *const *more)
{
    bool is_open = page->label[0] != '\0';
    fprintf(page->out, "%s%s%s%s", page->metric, suffix, is_open ? "{" : "", page->label);
    for (; more && *more; more += 2, is_open = true)
        put_label(page->out, is_open ? "," : "{", more[0], more[1]);
    fputs(is_open ? "} " : " ", page->out);
}

static void put_sample(const struct page *page, const char *suffix, const char *const *more,
                       uint64_t value)
{
    begin_sample(page, suffix, more);
    fprintf(page->out, "%" PRIu64 "\n", value);
}

struct number {
    char text[32];
};

static struct number scaled(const struct figure *figure, uint64_t value)
{
    struct number number;
    if (figure->per_second > 0)
        snprintf(number.text, sizeof number.text, "%.15g", (double)value / figure->per_second);
    else
        snprintf(number.text, sizeof number.text, "%" PRIu64, value);
    return number;
}

static void put_histogram(const struct page *page, const struct figure *figure,
                          const struct histogram *histogram)
{
    uint64_t below = 0;
    for (int i = 0; i < HISTOGRAM_BUCKETS; i++) {
        const struct number bound = scaled(figure, UINT64_C(1) << i);
        const char *const le[] = {"le", i + 1 < HISTOGRAM_BUCKETS ? bound.text : "+Inf", NULL};
        below += histogram->buckets[i];
        put_sample(page, "_bucket", le, below);
    }
    begin_sample(page, "_sum", NULL);
    fprintf(page->out, "%s\n", scaled(figure, histogram->sum).text);
    put_sample(page, "_count", NULL, histogram->count);
}

static void put_figure(const struct page *page, const struct figure *figure, const void *stats)
{
    const void *value = figure_in(figure, stats);
    switch (figure->kind) {
    case FIGURE_HISTOGRAM:
        put_histogram(page, figure, value);
        break;
    case FIGURE_BY_STATUS:
        for (enum status status = STATUS_OK + 1; status < STATUS_COUNT; status++)
            put_sample(page, "", (const char *[]){"code", status_name(status), NULL},
                       ((const uint64_t *)value)[status]);
        break;
    case FIGURE_REAL:
        begin_sample(page, "", NULL);
        fprintf(page->out, "%.17g\n", *(const double *)value);
        break;
    default:
        begin_sample(page, "", NULL);
        fprintf(page->out, "%s\n", scaled(figure, *(const uint64_t *)value).text);
    }
}

static void put_daemon(struct page *page, const struct stats *stats)
{
    begin_gauge(page, "info", "The daemon's release.");
    put_sample(page, "", (const char *[]){"release", GEMMD_RELEASE, NULL}, 1);
    begin_gauge(page, "draining", "1 once the daemon refuses new work.");
    put_sample(page, "", NULL, stats->draining);
    for (const struct figure *figure = daemon_figures; figure->name; figure++) {
        begin_metric(page, "", figure);
        put_figure(page, figure, stats);
    }
}

static void put_tenants(struct page *page, const struct stats *stats)
{
    for (const struct figure *figure = tenant_figures; figure->name; figure++) {
        begin_metric(page, "tenant_", figure);
        for (size_t i = 0; i < stats->tenant_count; i++) {
            /* No character of a tenant's name needs an escape. */
            snprintf(page->label, sizeof page->label, "tenant=\"%s\"", stats->tenants[i].name);
            put_figure(page, figure, &stats->tenants[i]);
        }
    }
}

static void put_device_figures(struct page *page, const struct stats *stats)
{
    for (const struct figure *figure = device_figures; figure->name; figure++) {
        begin_metric(page, "device_", figure);
        for (size_t i = 0; i < stats->device_count; i++) {
            select_device(page, i);
            put_figure(page, figure, &stats->devices[i]);
        }
    }
}

static void put_device_facts(struct page *page, const struct stats *stats)
{
    begin_gauge(page, "device_info", "The device's name and model.");
    for (size_t i = 0; i < stats->device_count; i++) {
        const struct device *device = stats->devices[i].device;
        select_device(page, i);
        put_sample(page, "", (const char *[]){"name", device->name, "model", device->model, NULL},
                   1);
    }
    begin_gauge(page, "device_memory_bytes", "Device memory that was free at the start.");
    for (size_t i = 0; i < stats->device_count; i++) {
        select_device(page, i);
        put_sample(page, "", NULL, stats->devices[i].device->memory_bytes);
    }
    begin_gauge(page, "device_workspace_bytes", "Device memory for the kernels, beside the pool.");
    for (size_t i = 0; i < stats->device_count; i++) {
        select_device(page, i);
        put_sample(page, "", NULL, stats->devices[i].device->workspace_bytes);
    }
}

static void put_kernels(struct page *page, const struct stats *stats)
{
    begin_metric(page, "kernel_",
                 &(struct figure){"launches", FIGURE_COUNTER, .help = "Launches of a variant."});
    for (size_t i = 0; i < stats->device_count; i++) {
        const struct device *device = stats->devices[i].device;
        const char *name;
        uint64_t launches;
        select_device(page, i);
        for (int j = 0; device->ops->variant(device, j, &name, &launches); j++)
            put_sample(page, "", (const char *[]){"kernel", name, NULL}, launches);
    }
}

char *metrics_page_format(const struct stats *stats)
{
    char *text = NULL;
    size_t length;
    struct page page = {.out = open_memstream(&text, &length)};
    if (!page.out)
        return NULL;
    put_daemon(&page, stats);
    put_tenants(&page, stats);
    put_device_facts(&page, stats);
    put_device_figures(&page, stats);
    put_kernels(&page, stats);

    const bool failed = ferror(page.out);
    if (fclose(page.out) == 0 && !failed)
        return text;
    free(text);
    return NULL;
}
