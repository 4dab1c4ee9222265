/* Numbers as an operator writes them. Each parser takes the whole text, with no sign. */
#ifndef DAEMON_QUANTITY_H
#define DAEMON_QUANTITY_H

#include <stdint.h>

#include "proto/base/error.h"

enum status quantity_parse_count(const char *text, uint64_t *count, struct error *error);

/* "4096", "64KiB", "1.5 GiB", "2GB", or "unlimited" for UINT64_MAX. */
enum status quantity_parse_size(const char *text, uint64_t *size_bytes, struct error *error);

/* "500ms", "2.5s", "5min" or "1h". */
enum status quantity_parse_time(const char *text, uint64_t *time_ms, struct error *error);

#endif
