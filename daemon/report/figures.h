/* The figures that the daemon reports. The JSON report and the metrics page both walk these tables,
 * so a figure has one name and one unit everywhere. */
#ifndef DAEMON_IO_FIGURES_H
#define DAEMON_IO_FIGURES_H

#include "daemon/core/stats.h"

enum figure_kind {
    FIGURE_GAUGE,     /* uint64_t */
    FIGURE_COUNTER,   /* uint64_t */
    FIGURE_REAL,      /* A counter that is a double. */
    FIGURE_HISTOGRAM, /* struct histogram */
    FIGURE_BY_STATUS  /* A counter for each status. */
};

struct figure {
    const char *name;
    enum figure_kind kind;
    size_t offset;
    double per_second; /* For a time, how many of its stored units make a second; else 0. */
    const char *help;
};

/* Of struct stats, struct tenant_stats and struct device_stats. Each ends with an empty entry. */
extern const struct figure daemon_figures[], tenant_figures[], device_figures[];

/* Where the figure lies in one of those structs. */
const void *figure_in(const struct figure *figure, const void *stats);

#endif
