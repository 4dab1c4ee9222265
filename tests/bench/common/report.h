/* A suite's rows, as a table or as one JSON object a line, and its verdicts. */
#ifndef TESTS_BENCH_COMMON_REPORT_H
#define TESTS_BENCH_COMMON_REPORT_H

#include <stdbool.h>
#include <stddef.h>

/* The ratios that a group of cases must reach. A limit of 0 is none. */
struct target {
    const char *name;
    double mean;  /* Geometric. */
    double least; /* For each case. */
};

enum {
    ROW_DETAILS = 20
};

/* A figure that was not measured is NaN, and the note says why. */
struct row {
    char name[64];
    const char *unit;
    double ours, peer;
    double ratio; /* Above 1 is in our favour. */
    const char *peer_name;
    const struct target *target; /* Or NULL. */
    char note[400];
    size_t detail_count;
    struct {
        const char *name;
        double value;
    } details[ROW_DETAILS];
};

struct report {
    const char *suite;
    char device[256];
    bool json;
};

struct row row_blank(const char *name, const char *unit, const struct target *target);

/* Adds a figure, unless it is NaN. */
void row_detail(struct row *row, const char *name, double value);

/* Adds to the note. */
void row_note(struct row *row, const char *format, ...) __attribute__((format(printf, 2, 3)));

void report_heading(const struct report *report);

/* Prints and flushes. */
void report_row(const struct report *report, const struct row *row);

/* A line for each target among the rows: on standard output under a table, else on standard
 * error. */
void report_verdicts(const struct report *report, const struct row *rows, size_t count);

#endif
