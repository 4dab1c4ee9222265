/* A file as the source of a set's bytes.
 *
 * It is never mapped, since a mapping that is cut short raises SIGBUS. There can be more files than
 * descriptors, so one is opened for each use unless it has been kept open. Its path may then lead
 * to another file, which the content's sums find out. Any thread may call these. */
#ifndef DAEMON_STORE_FILE_H
#define DAEMON_STORE_FILE_H

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/core/content/source.h"

struct file {
    struct source source;
    char *path;
    atomic_bool is_blamed;

    pthread_mutex_t mutex; /* For the rest. */
    char *alias;           /* A name of its own that serves in place of the path, or NULL. */
    int fd;                /* Or -1. */
};

/* How many may be kept open in this process; none until this is called. */
void files_allow_open(uint64_t count);

/* The first two of a source's functions. */
enum status file_read(struct source *source, uint64_t offset_bytes, void *to, uint64_t size_bytes,
                      struct error *error);
void file_blame(struct source *source, const struct error *cause);

/* A cleared block of `size_bytes` that starts with a file, or NULL. */
void *file_create(const struct source_ops *ops, const char *path, size_t size_bytes);

/* Also removes its alias from the disk. */
void file_destroy(struct source *source);

/* Keeps a copy of the descriptor for reading, if that is allowed. */
void file_keep_open(struct file *file, int fd);

/* Takes over `alias`, which is from malloc or NULL, and removes the last one from the disk. */
void file_set_alias(struct file *file, char *alias);

/* A new descriptor, or -1 with errno set. */
int file_open(struct file *file, int flags);

/* Failures are STATUS_STORAGE. Writing is paced, as output.h has it. */
enum status file_write(struct file *file, uint64_t offset_bytes, const void *data,
                       uint64_t size_bytes, struct error *error);
enum status file_sync(struct file *file, struct error *error);
enum status file_cut(struct file *file, uint64_t size_bytes, struct error *error);

#endif
