#include "tests/bench/common/report.h"

#include <assert.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct row row_blank(const char *name, const char *unit, const struct target *target)
{
    struct row row = {
        .unit = unit, .ours = NAN, .peer = NAN, .ratio = NAN, .peer_name = "", .target = target};
    snprintf(row.name, sizeof row.name, "%s", name);
    return row;
}

void row_detail(struct row *row, const char *name, double value)
{
    assert(row->detail_count < ROW_DETAILS);
    if (isnan(value))
        return;
    row->details[row->detail_count].name = name;
    row->details[row->detail_count++].value = value;
}

void row_note(struct row *row, const char *format, ...)
{
    size_t length = strlen(row->note);
    if (length > 0 && length + 3 < sizeof row->note)
        length += (size_t)snprintf(row->note + length, 3, "; ");
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(row->note + length, sizeof row->note - length, format, arguments);
    va_end(arguments);
}

static void json_text(const char *before, const char *key, const char *text)
{
    printf("%s\"%s\": \"", before, key);
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (*c < ' ' || *c > '~' || *c == '"' || *c == '\\')
            printf("\\u%04x", *c);
        else
            putchar(*c);
    }
    putchar('"');
}

static void json_number(const char *key, double value)
{
    if (isfinite(value))
        printf(", \"%s\": %.6g", key, value);
    else
        printf(", \"%s\": null", key);
}

static void json_row(const struct report *report, const struct row *row)
{
    json_text("{", "suite", report->suite);
    json_text(", ", "case", row->name);
    json_text(", ", "device", report->device);
    json_number("ours", row->ours);
    json_number("peer", row->peer);
    json_text(", ", "unit", row->unit);
    json_number("ratio", row->ratio);
    json_text(", ", "peer_name", row->peer_name);
    if (row->target) {
        json_text(", ", "target", row->target->name);
        json_number("must_mean", row->target->mean);
        json_number("must", row->target->least);
    }
    for (size_t i = 0; i < row->detail_count; i++)
        json_number(row->details[i].name, row->details[i].value);
    if (row->note[0])
        json_text(", ", "note", row->note);
    puts("}");
}

static int decimals(double value)
{
    return value >= 1000 || value == floor(value) ? 0 : value >= 10 ? 1 : 2;
}

static void table_figure(double value, int width, int places)
{
    if (isnan(value))
        printf(" %*s", width, "-");
    else
        printf(" %*.*f", width, places, value);
}

static void table_row(const struct row *row)
{
    printf("%-28s", row->name);
    table_figure(row->ours, 9, decimals(row->ours));
    table_figure(row->peer, 9, decimals(row->peer));
    printf(" %-4s", row->unit);
    table_figure(row->ratio, 6, 3);
    printf("  %-14s", row->peer_name);
    for (size_t i = 0; i < row->detail_count; i++) {
        const double value = row->details[i].value;
        printf(" %s=%.*f", row->details[i].name, decimals(value), value);
    }
    if (row->note[0])
        printf(" [%s]", row->note);
    putchar('\n');
}

void report_heading(const struct report *report)
{
    if (report->json)
        return;
    printf("%s on %s\n%-28s %9s %9s %-4s %6s  %s\n", report->suite, report->device, "case", "ours",
           "peer", "unit", "ratio", "against");
    fflush(stdout);
}

void report_row(const struct report *report, const struct row *row)
{
    if (report->json)
        json_row(report, row);
    else
        table_row(row);
    fflush(stdout);
}

static void print_verdict(FILE *file, const struct target *target, const struct row *rows,
                          size_t count)
{
    size_t cases = 0, measured = 0;
    double logarithms = 0, least = INFINITY;
    for (const struct row *row = rows; row < rows + count; row++) {
        cases += row->target == target;
        if (row->target != target || isnan(row->ratio))
            continue;
        measured++;
        logarithms += log(row->ratio);
        least = fmin(least, row->ratio);
    }
    const double mean = exp(logarithms / (double)measured);
    const bool met = mean >= target->mean && least >= target->least;
    fprintf(file, "%-8s %-20s %zu of %zu measured",
            measured < cases ? "unknown"
            : met            ? "met"
                             : "SHORT",
            target->name, measured, cases);
    if (measured > 0 && target->mean > 0)
        fprintf(file, ", geometric mean %.3f (must %.2f)", mean, target->mean);
    if (measured > 0 && target->least > 0)
        fprintf(file, ", least %.3f (must %.2f)", least, target->least);
    fputc('\n', file);
}

void report_verdicts(const struct report *report, const struct row *rows, size_t count)
{
    FILE *file = report->json ? stderr : stdout;
    fputc('\n', file);
    for (size_t i = 0; i < count; i++) {
        size_t first = 0;
        while (rows[first].target != rows[i].target)
            first++;
        if (first == i && rows[i].target)
            print_verdict(file, rows[i].target, rows, count);
    }
    fflush(file);
}
