/* Sets on disk. A state directory holds:
 *
 *   lock       held by the one daemon that uses the directory
 *   sets/      one file for each set
 *   digests/   for each set, what spares a start from reading its bytes
 *   retired/   files of replaced and removed sets that handles still have open
 *   damaged/   files that failed their checks, for the operator to look at and remove
 *
 * A save writes a new file, syncs it, renames it over the old one and syncs the folder. So a crash
 * at any moment leaves the old value or the new, and perhaps an unfinished file, which the next
 * load removes. If the folder cannot be synced, the old file is put back. annex.h tells of appends.
 */
#ifndef DAEMON_STORE_STORE_H
#define DAEMON_STORE_STORE_H

#include "daemon/core/sets/keeper.h"

struct store;

/* Creates the directory if its parent exists. Fails if another process has it open. */
enum status store_open(const char *path, uint64_t quota_bytes, struct store **opened,
                       struct error *error);

/* After the last of its contents has been dropped. Takes NULL too. */
void store_close(struct store *store);

/* The most that the files in sets/ may add up to, or UNLIMITED. What is already there stays, and
 * drafts and retired files may take as much again. Any thread may call it. */
void store_set_quota(struct store *store, uint64_t quota_bytes);

struct store_visitor {
    void *context;

    /* Takes over `content` even when it fails, as core_load_set does. A failure ends the load. */
    enum status (*load)(void *context, const struct set_name *name, bool published,
                        struct content *content, struct error *error);

    /* One printable line on a file that was not loaded: which, why, and where it is now. A damaged
     * file is set aside. One of a newer format, or that cannot be read, stays where it is, and its
     * set cannot be saved while it does. */
    void (*report)(void *context, const char *message);
};

/* Visits every set. Call it once, before the keeper is used. */
enum status store_load(struct store *store, const struct store_visitor *visitor,
                       struct error *error);

/* For core_options. A save fails with STATUS_QUOTA past the quota, and with STATUS_STORAGE when the
 * disk is full or failing. Ignore SIGXFSZ, or a limit on file sizes ends the process instead. */
struct keeper store_keeper(struct store *store);

#endif
