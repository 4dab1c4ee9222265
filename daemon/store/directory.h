/* The state directory's paths and its quota, for the rest of the store. Any thread may call these.
 */
#ifndef DAEMON_STORE_DIRECTORY_H
#define DAEMON_STORE_DIRECTORY_H

#include <limits.h>
#include <pthread.h>
#include <stdbool.h>

#include "proto/base/name.h"

#define SET_FILE_SUFFIX ".safetensors"

enum {
    ROOT_BYTES = PATH_MAX - 2 * NAME_MAX /* So that every path below it fits. */
};

struct store {
    char root[ROOT_BYTES];
    int lock_fd;
    _Atomic uint64_t quota_bytes, retired_count;
    _Atomic uint64_t surplus_bytes; /* Of retired files, and of drafts beyond what they reserve. */

    pthread_mutex_t mutex; /* For the rest, once workers use it. */
    uint64_t used_bytes;   /* With what is reserved. */
};

/* TENANT@SET-HASH.safetensors, where SET is cut short and reduced to plain ASCII, and HASH tells
 * apart the names that then look alike. */
void directory_file_name(const struct set_name *name, char file_name[NAME_MAX + 1]);

/* `folder` is empty or ends in a slash. */
const char *directory_path(const struct store *store, const char *folder, const char *file_name,
                           char path[PATH_MAX]);

/* Where a set is kept. */
const char *directory_set_path(const struct store *store, const struct set_name *name,
                               char path[PATH_MAX]);

/* Where its digest is kept; see digests.h. */
const char *directory_digest_path(const struct store *store, const struct set_name *name,
                                  char path[PATH_MAX]);

/* Fails if something is at a set's path, other than a plain file that may be replaced. */
enum status directory_check_place(const char *path, bool may_replace, struct error *error);

/* 0 when there is no such file. */
uint64_t directory_file_bytes(const char *path);

/* Makes `reserved_bytes` what a file needs to go from one size to another, if the quota allows. */
enum status directory_reserve(struct store *store, uint64_t *reserved_bytes, uint64_t old_bytes,
                              uint64_t new_bytes, struct error *error);

/* Replacing a set needs no room under the quota, so what it leaves for a while has its own bound.
 */
enum status directory_check_surplus(const struct store *store, struct error *error);

/* Ends a reservation, after which a file has gone from one size to another. */
void directory_settle(struct store *store, uint64_t *reserved_bytes, uint64_t old_bytes,
                      uint64_t new_bytes);

#endif
