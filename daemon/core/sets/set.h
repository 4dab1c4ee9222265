/* One version of a named set: an edition of a volume. */
#ifndef DAEMON_CORE_SET_H
#define DAEMON_CORE_SET_H

#include "daemon/core/memory/volume.h"

struct set {
    struct members members;
    struct set_name name;
    char full_name[sizeof(struct set_name)]; /* TENANT/SET */
    char version[VERSION_DIGITS + 1];
    uint64_t size_bytes;
    bool published;
    uint64_t origin; /* See set_origin. */
};

static inline struct set *set_hold(struct set *set)
{
    buffer_hold(&set->members.buffer);
    return set;
}

static inline void set_drop(struct set *set)
{
    buffer_drop(&set->members.buffer);
}

static inline struct content *set_content(const struct set *set)
{
    return set->members.volume->content;
}

static inline struct tenant *set_owner(const struct set *set)
{
    return set->members.volume->owner;
}

/* What is charged for the tensors of an index, when `filed_bytes` of their data lie in files. */
struct set_charge set_charge_of(const struct checkpoint *index, uint64_t filed_bytes);

/* As heaps_check_mapping. */
enum verdict set_check_charge(struct tenant *tenant, struct set_charge charge, struct error *error);

/* Makes a volume of `content`, taking over the reference, and charges nothing yet. NULL, with that
 * not done, when there is no memory. The caller holds the one reference. */
struct set *set_create(struct tenant *tenant, const struct set_name *name, bool published,
                       struct content *content);

/* Once its content is whole: makes it the latest edition of that, and charges for it. */
void set_settle(struct set *set);

/* Appends the content of `rows`, a new set, to that of `present`, for which growth_prepare has been
 * called. `rows` becomes the version that follows `present`. */
void set_continue(struct set *present, struct set *rows);

/* For two sets of one version. */
void set_swap_contents(struct set *a, struct set *b);

/* Tells apart the paths that sets were loaded from, and is 0 for NULL. */
uint64_t set_origin(const char *path);

void set_format_name(const struct set_name *name, char full_name[sizeof(struct set_name)]);

#endif
