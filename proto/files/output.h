/* A file that appears whole or not at all: it is written beside its place, then renamed. */
#ifndef PROTO_FILES_OUTPUT_H
#define PROTO_FILES_OUTPUT_H

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "proto/base/error.h"

/* How the name of an unfinished file starts. Only a crash leaves one behind. */
#define OUTPUT_UNFINISHED ".gemmd-unfinished-"

/* Failures are STATUS_STORAGE, and their messages leave the path to the caller. */
struct output {
    int fd;
    bool is_paced; /* The caller may set it: see output_write. */
    uint64_t written_bytes;
    bool is_placed;            /* The new file has taken the place of the old. */
    int write_errno;           /* Of the first write that failed. */
    char path[PATH_MAX];       /* With links followed. */
    char unfinished[PATH_MAX]; /* Empty for a pipe or a device, which is written in place. */
};

/* A new file gets `mode`, less the umask; one that is replaced keeps its mode. After success, end
 * with output_commit or output_discard. */
enum status output_open(struct output *output, const char *path, mode_t mode, struct error *error);

/* A failure is kept for output_commit. A paced output goes to the disk as it is written, since the
 * sync of any other file may have to wait for all that this one leaves in the cache. */
void output_write(struct output *output, const void *data, size_t size_bytes);

/* Puts the file in place; with `durable`, so that it outlasts a power cut. A failure discards it
 * and leaves the old file. Only if the folder cannot be synced, and the old file then cannot be put
 * back, does it fail with `is_placed`. */
enum status output_commit(struct output *output, bool durable, struct error *error);

/* Safe in a signal handler, and after output_commit. */
void output_discard(struct output *output);

/* Writes everything, or returns false with errno set. */
bool descriptor_write(int fd, const void *data, size_t size_bytes);

/* Makes the creation, renaming or removal of `path` durable. */
enum status folder_sync_entry(const char *path, struct error *error);

#endif
