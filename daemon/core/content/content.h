/* A set's tensors and where their bytes lie, from its put through all its appends.
 *
 * A tensor is a row of pieces: the one that it was put with, and one for each append to it. Bytes
 * never change once they are there, so each earlier edition is a prefix of the latest.
 *
 * One thread makes a content. From then on the core's thread alone makes it grow, and any may read.
 */
#ifndef DAEMON_CORE_CONTENT_CONTENT_H
#define DAEMON_CORE_CONTENT_CONTENT_H

#include <pthread.h>
#include <stdatomic.h>

#include "daemon/core/content/source.h"

/* A piece in a file has a sum for each block of this size, counted from its own start. */
enum {
    BLOCK_BYTES = 64 << 10
};

static inline uint64_t block_count(uint64_t size_bytes)
{
    return (size_bytes + BLOCK_BYTES - 1) / BLOCK_BYTES;
}

struct piece {
    struct source *source;
    uint64_t offset_bytes;            /* In the source... */
    uint64_t start_bytes, size_bytes; /* ...and in the tensor. */
    uint64_t *sums;                   /* NULL until they are known, and for memory. */
    uint64_t edition;                 /* The first that has it. */
    int64_t rows;                     /* Of the tensor in that edition. */
};

struct track {
    struct piece first, *later;
    size_t later_count, later_capacity;
};

struct content {
    struct checkpoint index; /* The tensors of edition 0, with no data. */
    struct track *tracks;    /* One for each. */
    struct source *sources;  /* Those that it owns. */

    uint64_t edition; /* The latest, which is the number of appends. */
    uint64_t size_bytes;
    size_t later_count; /* Of all tracks. */
    char version[VERSION_DIGITS + 1];

    atomic_size_t references;
    pthread_mutex_t mutex; /* Lets others read `later` while it grows. */
};

/* Takes over `index`, which may be unfinished yet. NULL, with that not done, when there
 * is no memory. The caller holds the one reference. */
struct content *content_create(struct checkpoint *index);

static inline struct content *content_hold(struct content *content)
{
    content->references++;
    return content;
}

/* The last drop is slow, so the core leaves it to workers. Takes NULL too. */
void content_drop(struct content *content);

void content_own(struct content *content, struct source *source);

/* Says where the arrays of a finished index lie: each in sources[its `file`], at its offset from
 * `base_bytes`. Only the first call can fail. */
enum status content_place(struct content *content, struct source *const *sources,
                          uint64_t base_bytes, struct error *error);

/* For an index with data: makes that its source, and places the arrays there. */
enum status content_place_in_memory(struct content *content, struct error *error);

/* Gives a placed content room for the sums of its pieces. */
enum status content_reserve_sums(struct content *content, struct error *error);

/* The last piece that a tensor has in an edition. Not for workers. */
const struct piece *content_last_piece(const struct content *content, size_t member,
                                       uint64_t edition);

/* The piece that holds one of a tensor's bytes. */
struct piece content_piece_at(struct content *content, size_t member, uint64_t offset_bytes);

/* Whether its bytes lie in files. Then all of them do. */
static inline bool content_is_filed(const struct content *content)
{
    return !content->sources->data;
}

#endif
