/* An array's bytes in one of the caller's files. They are read and never mapped, since a mapped
 * file that is cut short raises SIGBUS. */
#ifndef CLIENT_LIB_MEMORY_EXCERPT_H
#define CLIENT_LIB_MEMORY_EXCERPT_H

#include "client/include/gemmd.h"
#include "proto/base/error.h"

struct excerpt {
    const char *name; /* The array's, for messages. */
    int fd;
    int64_t changed_ns;
    uint64_t offset_bytes;
};

/* Checks that the file has the range. `name` and the descriptor must outlive the excerpt. */
enum status excerpt_init(struct excerpt *excerpt, const char *name, const gemmd_file *file,
                         uint64_t offset_bytes, uint64_t size_bytes, struct error *error);

/* Reads a part of it, and fails if the file is no longer as it was. */
enum status excerpt_read(const struct excerpt *excerpt, uint64_t offset_bytes, uint8_t *to,
                         uint64_t size_bytes, struct error *error);

#endif
