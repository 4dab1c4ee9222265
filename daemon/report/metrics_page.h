/* The daemon's figures in Prometheus's text format. */
#ifndef DAEMON_IO_METRICS_PAGE_H
#define DAEMON_IO_METRICS_PAGE_H

#include "daemon/core/stats.h"

/* From malloc; or NULL when there is no memory. */
char *metrics_page_format(const struct stats *stats);

#endif
