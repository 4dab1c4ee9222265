/* Reading a content's tensors, on a worker. What comes from a file is checked against its sums
 * every time, since a file can change at any moment. The ranges are within some edition. */
#ifndef DAEMON_CORE_CONTENT_READ_H
#define DAEMON_CORE_CONTENT_READ_H

#include "daemon/core/content/content.h"

/* A good size for one read. */
enum {
    READ_BYTES = 1 << 20
};

/* Fails with STATUS_STORAGE, and may then have left anything in `to`. */
enum status content_read(struct content *content, size_t member, uint64_t offset_bytes, void *to,
                         uint64_t size_bytes, struct error *error);

/* The same into `scratch`, unless the range lies in memory as it is. NULL after a failure. */
const char *content_borrow(struct content *content, size_t member, uint64_t offset_bytes,
                           char *scratch, uint64_t size_bytes, struct error *error);

#endif
