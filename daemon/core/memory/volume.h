/* A set as it was put, with all that has been appended since. Its versions share it: its content,
 * its charge and its replicas. */
#ifndef DAEMON_CORE_MEMORY_VOLUME_H
#define DAEMON_CORE_MEMORY_VOLUME_H

#include "daemon/core/content/content.h"
#include "daemon/core/memory/buffer.h"
#include "proto/base/name.h"

struct volume {
    uint64_t references;
    void (*destroy)(struct volume *volume);
    char name[sizeof(struct set_name)]; /* TENANT/SET */
    struct tenant *owner;
    struct content *content; /* An equal one may take its place, so a worker holds its own. */
    struct set_charge charge;

    struct list replicas;
    size_t ready_count; /* Of its whole replicas, on all devices. */
    struct list fills;  /* Those that wait for a worker... */
    size_t fill_count;  /* ...and how many have one. */
    struct work work;
};

static inline void volume_drop(struct volume *volume)
{
    if (--volume->references == 0)
        volume->destroy(volume);
}

static inline bool volume_has_grown(const struct volume *volume, size_t member)
{
    return volume->content->tracks[member].later_count > 0;
}

/* A buffer of the kind BUFFER_MEMBER: the tensors of one edition. */
struct members {
    struct buffer buffer;
    struct volume *volume;
    uint64_t edition;
};

static inline struct members *members_of(const struct buffer *buffer)
{
    return container_of(buffer, struct members, buffer);
}

/* Their names, types and all sides but the first. */
static inline const struct checkpoint *members_index(const struct members *members)
{
    return &members->volume->content->index;
}

static inline const struct piece *members_last_piece(const struct members *members, size_t member)
{
    return content_last_piece(members->volume->content, member, members->edition);
}

static inline uint64_t members_bytes(const struct members *members, size_t member)
{
    const struct piece *last = members_last_piece(members, member);
    return last->start_bytes + last->size_bytes;
}

#endif
