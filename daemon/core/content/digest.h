/* A content's hashes: its version, which clients see, and the sums that guard it in a file. */
#ifndef DAEMON_CORE_CONTENT_DIGEST_H
#define DAEMON_CORE_CONTENT_DIGEST_H

#include "daemon/core/content/content.h"

/* For one who has a hash of their own to make from the same reading. */
struct digest_witness {
    void *context;
    void (*array)(void *context, const struct array *array); /* Before its bytes. */
    void (*bytes)(void *context, const void *data, size_t size_bytes);
};

/* Reads all of a placed content that no one else has yet, and gives it its version and its sums.
 * `witness` may be NULL. */
enum status digest_content(struct content *content, const struct digest_witness *witness,
                           struct error *error);

/* Turns a version into the one that follows an append of rows with `rows_version`. */
void digest_chain(char version[VERSION_DIGITS + 1], const char *rows_version);

uint64_t digest_block(const void *data, size_t size_bytes);

#endif
