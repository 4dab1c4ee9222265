/* ping, stats and top. The last two print the same tables: of totals, and of rates. */
#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "client/cli/calls/library.h"
#include "client/cli/commands/commands.h"
#include "client/cli/terminal/figure.h"
#include "proto/base/host.h"

#define CLEAR_SCREEN "\033[H\033[2J"

enum status command_ping(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    (void)arguments;
    gemmd_info info = GEMMD_INFO_INIT;
    const double start = host_now_s();
    if (library_check(gemmd_ping(connection, &info), error))
        return error->status;
    printf("gemmd %s on %s (%s), tenant %s, %s, round trip %s\n", input_quotable(info.release),
           input_quotable(info.device_name), input_quotable(info.model),
           input_quotable(info.tenant), info.shared_memory ? "shared memory" : "no shared memory",
           figure_seconds(host_now_s() - start).text);
    return STATUS_OK;
}

enum kind {
    KIND_LEVEL,   /* A value now. */
    KIND_COUNTER, /* A total, or its rate. */
    KIND_TIME,    /* Seconds in all, or the share of the interval. */
    KIND_MEAN,    /* Of a histogram, since the start or within the interval. */
};

struct column {
    const char *title, *key;
    enum kind kind;
    struct figure (*format)(double value);
};

static const struct column device_columns[] = {
    {"SESSIONS", "sessions", KIND_LEVEL, figure_count},
    {"BUSY", "busy_seconds", KIND_TIME, figure_seconds},
    {"LAUNCHES", "launches", KIND_COUNTER, figure_count},
    {"SHARED", "shared_launches", KIND_COUNTER, figure_count},
    {"STACKED", "stacked_problems", KIND_COUNTER, figure_count},
    {"BATCH", "launch_problems", KIND_MEAN, figure_count},
    {"TENSORS", "tensor_bytes", KIND_LEVEL, figure_bytes},
    {"POOL", "pool_bytes", KIND_LEVEL, figure_bytes},
    {0},
};

static const struct column tenant_columns[] = {
    {"SESSIONS", "sessions", KIND_LEVEL, figure_count},
    {"BUSY", "device_seconds", KIND_TIME, figure_seconds},
    {"PROBLEMS", "problems", KIND_COUNTER, figure_count},
    {"FLOP", "flops", KIND_COUNTER, figure_count},
    {"ERRORS", "errors", KIND_COUNTER, figure_count},
    {"WAIT", "queue_wait_seconds", KIND_MEAN, figure_seconds},
    {"MEMORY", "device_bytes", KIND_LEVEL, figure_bytes},
    {"SETS", "set_bytes", KIND_LEVEL, figure_bytes},
    {0},
};

/* The members of an object, such as the errors by status, are added up. What is missing is 0. */
static double number_at(const json_t *object, const char *key)
{
    json_t *value = json_object_get(object, key), *member;
    double sum = json_number_value(value);
    const char *name;
    json_object_foreach(value, name, member)
    {
        sum += json_number_value(member);
    }
    return sum;
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? input_quotable(text) : "";
}

static double growth(const json_t *now, const json_t *before, const char *key)
{
    const double change = number_at(now, key) - number_at(before, key);
    return change < 0 ? number_at(now, key) : change; /* It began again, as after a restart. */
}

/* With no `seconds`, there is no `before` either, and the figure is the total. */
static struct figure figure_of(const struct column *column, const json_t *now, const json_t *before,
                               double seconds)
{
    if (column->kind == KIND_LEVEL)
        return column->format(number_at(now, column->key));
    if (column->kind == KIND_MEAN) {
        now = json_object_get(now, column->key);
        before = json_object_get(before, column->key);
        const double count = growth(now, before, "count");
        return count > 0 ? column->format(growth(now, before, "sum") / count)
                         : (struct figure){"-"};
    }
    const double value = growth(now, before, column->key);
    if (seconds == 0)
        return column->format(value);
    struct figure figure;
    if (column->kind == KIND_TIME)
        snprintf(figure.text, sizeof figure.text, "%.0f%%", 100 * value / seconds);
    else
        snprintf(figure.text, sizeof figure.text, "%.32s/s", column->format(value / seconds).text);
    return figure;
}

static const json_t *row_named(const json_t *rows, const char *name)
{
    for (size_t i = 0; i < json_array_size(rows); i++)
        if (strcmp(text_at(json_array_get(rows, i), "name"), name) == 0)
            return json_array_get(rows, i);
    return NULL;
}

static void print_table(const char *title, const struct column *columns, const json_t *rows,
                        const json_t *rows_before, double seconds)
{
    putchar('\n');
    for (const struct column *column = columns; column->title; column++)
        printf("%8s ", column->title);
    printf(" %s\n", title);
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        const json_t *before = row_named(rows_before, text_at(row, "name"));
        for (const struct column *column = columns; column->title; column++)
            printf("%8s ", figure_of(column, row, before, seconds).text);
        const char *model = text_at(row, "model");
        printf(" %s%s%s\n", text_at(row, "name"), model[0] ? ", " : "", model);
    }
}

static void print_report(const json_t *now, const json_t *before, double seconds)
{
    printf("gemmd %s, up %s%s. Sessions %.0f, sets %.0f, open requests %.0f, problems %.0f, "
           "launches %.0f.\n",
           text_at(now, "release"), figure_seconds(number_at(now, "uptime_seconds")).text,
           json_is_true(json_object_get(now, "draining")) ? ", draining" : "",
           number_at(now, "sessions"), number_at(now, "sets"), number_at(now, "open_requests"),
           number_at(now, "problems"), number_at(now, "launches"));
    print_table("DEVICE", device_columns, json_object_get(now, "devices"),
                json_object_get(before, "devices"), seconds);
    print_table("TENANT", tenant_columns, json_object_get(now, "tenants"),
                json_object_get(before, "tenants"), seconds);
}

static enum status fetch(gemmd *connection, json_t **stats, struct error *error)
{
    char *text;
    const enum status status = library_check(gemmd_stats(connection, &text), error);
    if (status)
        return status;
    *stats = json_loads(text, 0, NULL);
    free(text);
    return *stats ? STATUS_OK : failure(error, STATUS_INVALID, "the daemon's stats are not JSON");
}

enum status command_stats(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    json_t *stats;
    const enum status status = fetch(connection, &stats, error);
    if (status)
        return status;
    if (arguments_text(arguments, FLAG_JSON)) {
        json_dumpf(stats, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(15));
        putchar('\n');
    } else {
        print_report(stats, NULL, 0);
    }
    json_decref(stats);
    return STATUS_OK;
}

static void pause_for(double seconds)
{
    const time_t whole = (time_t)seconds;
    nanosleep(&(struct timespec){whole, (long)(1e9 * (seconds - (double)whole))}, NULL);
}

enum status command_top(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    const bool terminal = isatty(STDOUT_FILENO);
    const int64_t count = (int64_t)arguments_number(arguments, FLAG_COUNT, terminal ? 0 : 1);
    json_t *before = NULL, *now;
    enum status status = fetch(connection, &before, error);
    double before_seconds = host_now_s();
    for (int64_t shown = 0; !status && (count == 0 || shown < count); shown++) {
        pause_for(arguments_number(arguments, FLAG_INTERVAL, 1));
        status = fetch(connection, &now, error);
        if (status)
            break;
        const double now_seconds = host_now_s();
        fputs(terminal ? CLEAR_SCREEN : shown ? "\n" : "", stdout);
        print_report(now, before, now_seconds - before_seconds);
        json_decref(before);
        before = now;
        before_seconds = now_seconds;
        if (fflush(stdout) != 0)
            break;
    }
    json_decref(before);
    return status;
}
