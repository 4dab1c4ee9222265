/* A file being read. Its size is known first, so that no header can ask for more than is there. */
#ifndef PROTO_FILES_INPUT_H
#define PROTO_FILES_INPUT_H

#include <limits.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/base/error.h"

/* All readers fail with STATUS_INVALID or STATUS_UNSUPPORTED because of what a file holds, and
 * with STATUS_NOT_FOUND, STATUS_STORAGE or STATUS_NO_MEMORY because of the system. Their messages
 * leave the path to the caller. */
struct input {
    int fd;
    uint64_t size_bytes;
    int64_t changed_ns; /* Its st_ctim when it was opened; 0 for a pipe. */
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

/* Fails if the file is no longer as it was when it was opened. */
enum status input_check_unchanged(const struct input *input, struct error *error);

/* For a reader that leaves tensors where they lie. It is told of each file while that is open, and
 * counts them; the arrays' `file` and `offset_bytes` then say where they are. */
struct locator {
    enum status (*add)(struct locator *locator, const struct input *input, const char *path,
                       struct error *error);
    uint32_t count;
};

/* `text` from a file where it is safe in a log or on a terminal, and otherwise a stand-in. */
const char *input_quotable(const char *text);

/* Puts `path` before the message of a failure, and returns its status. */
enum status input_blame(const char *path, struct error *error);

/* Is told of what is amiss in a file that is read all the same. */
typedef void warning_function(const char *message);

/* Gives `warn`, unless it is NULL, a message about `path`. */
void input_warn(warning_function *warn, const char *path, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* The path of `name` in `folder`. A name from a downloaded file must not reach the rest of the
 * disk, so one that leads out of the folder is refused. */
enum status input_join(const char *folder, const char *name, char path[PATH_MAX],
                       struct error *error);

#endif
