/* The moment at which a set changes: a worker does what is slow, such as writing the disk, and then
 * the catalog follows. One tenant's sets change one at a time, so that the two agree on the order;
 * different tenants' change side by side. A change that has begun cannot be cancelled. */
#ifndef DAEMON_CORE_SETS_CHANGE_H
#define DAEMON_CORE_SETS_CHANGE_H

#include "daemon/core/sets/set.h"
#include "daemon/core/sets/sets.h"

struct change;

/* `present` is the set that has the name at that moment, or NULL. */
struct change_ops {
    /* When its turn has come. False ends it, with or without an outcome. */
    bool (*begin)(struct change *change, struct set *present);

    /* On a worker. It sets `changed` if the catalog is to follow, even after a failure. */
    enum status (*apply)(struct change *change, struct error *error);

    /* After that, on the core's thread; may be NULL. */
    void (*settle)(struct change *change);

    /* Called once, last. */
    void (*end)(struct change *change, struct set *present);
};

struct change {
    const struct change_ops *ops;
    struct sets *sets;
    struct list link; /* In the sets' uploads, and then in their changes. */
    struct set_name name;
    char full_name[sizeof(struct set_name)];
    struct set *set; /* The new value, which the change's owner holds; NULL for a removal. */
    struct error outcome;
    bool working, changed;
    struct work work;
};

void change_init(struct change *change, const struct change_ops *ops, struct sets *sets,
                 const struct set_name *name);

/* Queues it. Until it is `working`, it may be taken out of the queue by its link. */
void change_submit(struct change *change);

/* For the `begin` of a removal: false, with that as the outcome, when there is no such set. */
bool change_finds(struct change *change, const struct set *present);

#endif
