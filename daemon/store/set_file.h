/* A set's file in the state directory: a header, the tensors, and perhaps an annex. It starts as a
 * draft under a passing name, and is a source of its content for as long as that lasts. */
#ifndef DAEMON_STORE_SET_FILE_H
#define DAEMON_STORE_SET_FILE_H

#include <sys/types.h>

#include "daemon/store/annex.h"
#include "daemon/store/directory.h"
#include "daemon/store/label.h"

struct set_file {
    struct file file;
    struct store *store;
    ino_t inode;
    bool is_format_2;
    struct annex annex;
    uint64_t surplus_bytes; /* Its part of the store's. */

    /* While it is a draft. */
    struct output *output;
    uint64_t header_bytes, reserved_bytes;
};

static inline struct set_file *set_file_of(struct source *source)
{
    return (struct set_file *)source;
}

/* For the file that `fd` has open. `content` owns it. NULL when there is no memory. */
struct set_file *set_file_create(struct store *store, const char *path, int fd,
                                 struct content *content);

/* The same for a new, empty draft of the set at `path`. NULL after a failure. */
struct set_file *set_file_draft(struct store *store, const char *path, struct content *content,
                                struct error *error);

/* Makes that much of it count as the store's surplus. */
void set_file_count_surplus(struct set_file *file, uint64_t size_bytes);

/* Removes what is on the disk of one that is still a draft, and ends its reservation. */
void set_file_discard(struct set_file *draft);

/* For a draft with its tensors: gives the content its digest, and writes the header. */
enum status set_file_seal(struct set_file *draft, struct label *label, struct content *content,
                          struct error *error);

/* Puts a sealed draft in place, as output_commit does. */
enum status set_file_commit(struct set_file *draft, bool *changed, struct error *error);

/* Before its path is taken from it: keeps it readable under another name. And that undone. */
void set_file_retire(struct set_file *file);
void set_file_reinstate(struct set_file *file);

/* As annex_append, once it has made sure that the file is still the one that it was. */
enum status set_file_append(struct set_file *file, struct content *rows, bool *changed,
                            struct error *error);

#endif
