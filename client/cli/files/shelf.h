/* The open files of a checkpoint that has no data, since it may be larger than memory. */
#ifndef CLIENT_CLI_FILES_SHELF_H
#define CLIENT_CLI_FILES_SHELF_H

#include "proto/files/input.h"
#include "proto/problem/checkpoint.h"

struct shelf {
    struct locator locator; /* For load_checkpoint, and it counts the inputs. */
    struct input *inputs;
};

void shelf_init(struct shelf *shelf);
void shelf_fini(struct shelf *shelf);

/* Reads a part of an array, and fails if its file has changed since it was opened. */
enum status shelf_read(const struct shelf *shelf, const struct array *array, uint64_t offset_bytes,
                       void *to, size_t size_bytes, struct error *error);

/* Adds an empty file with no name, for so many bytes: in memory if they are few, and else in TMPDIR
 * or /var/tmp. */
enum status shelf_add_scratch(struct shelf *shelf, uint64_t size_bytes, struct error *error);

/* Writes at the end of that, which is the last file. */
enum status shelf_write(struct shelf *shelf, const void *data, size_t size_bytes,
                        struct error *error);

#endif
