/* A file being read. Its size is known first, so that no header can ask for more than is there. */
#ifndef PROTO_FILES_INPUT_H
#define PROTO_FILES_INPUT_H

#include <stddef.h>
#include <stdint.h>

#include "proto/error.h"

/* All readers fail with STATUS_INVALID or STATUS_UNSUPPORTED because of what a file holds, and
 * with STATUS_NOT_FOUND, STATUS_STORAGE or STATUS_NO_MEMORY because of the system. Their messages
 * leave the path to the caller. */
struct input {
    int fd;
    uint64_t size_bytes;
};

/* A pipe is read to its end and held in memory. */
enum status input_open(struct input *input, const char *path, struct error *error);
void input_close(struct input *input);

/* Reads all of the range, or fails. */
enum status input_read(const struct input *input, uint64_t offset_bytes, void *data,
                       size_t size_bytes, struct error *error);

/* The same into new memory, with a NUL after it. The caller frees it. */
enum status input_read_text(const struct input *input, uint64_t offset_bytes, size_t size_bytes,
                            char **text, struct error *error);

/* `text` from a file where it is safe in a log or on a terminal, and otherwise a stand-in. */
const char *input_quotable(const char *text);

/* Puts `path` before the message of a failure, and returns its status. */
enum status input_blame(const char *path, struct error *error);

#endif
