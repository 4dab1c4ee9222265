/* The daemon's figures as JSON, which is what `gemmctl stats --json` prints. */
#ifndef DAEMON_IO_REPORT_H
#define DAEMON_IO_REPORT_H

#include "daemon/core/stats.h"

/* One line, from malloc; or NULL when there is no memory. */
char *report_format(const struct stats *stats);

/* The same for an array of sessions. */
char *report_format_sessions(const struct session_stats *sessions, size_t count);

#endif
