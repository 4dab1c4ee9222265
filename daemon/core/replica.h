/* A set's tensor on one device: all of it, or one view repacked into a layout that the device can
 * read. It is made on first use, charged to the set's tenant, and dropped when memory is short and
 * no request has anchored it. A request anchors it only when next in line, so sets that do not fit
 * together take turns. */
#ifndef DAEMON_CORE_REPLICA_H
#define DAEMON_CORE_REPLICA_H

#include "daemon/core/heap.h"
#include "daemon/core/set.h"

struct task;

struct replica {
    struct list in_set, in_unit;
    struct unit *unit;
    struct set *set;
    const struct array *array;
    struct matrix source; /* The repacked view, in the set's content; or zeroed for all of it. */
    struct matrix layout;
    struct allotment memory;
    size_t users; /* Bindings that name it, and the worker that fills it. */
    int anchors;
    const struct task *wanted_by; /* The task that last asked for it, or NULL. */
    enum {
        REPLICA_EMPTY,
        REPLICA_FILLING,
        REPLICA_READY,
        REPLICA_FAILED
    } state;
    bool written;
    struct work work;
};

/* Finds or adds the replica through which the device reads `view`, which lies in tensor `member` of
 * the set's content. `rule` is NULL where any layout will do. NULL when there is no memory. The
 * caller holds the set for as long as it uses the replica. A tensor has only so many repacks; past
 * that the replica is of all of it, and the user must repack the view in scratch of its own. */
struct replica *replica_use(struct unit *unit, struct set *set, uint32_t member,
                            const struct matrix *view, const struct layout_rule *rule);
void replica_unuse(struct replica *replica);

static inline void replica_anchor(struct replica *replica, int change, const struct task *wanted_by)
{
    replica->anchors += change;
    replica->wanted_by = wanted_by;
}

/* Gets it ready for the task that has just anchored it, or says to wait for that. */
enum verdict replica_prepare(struct replica *replica, struct error *error);

/* Where it has the `view` that it was asked for. Until it is ready, only the strides are final. */
struct matrix replica_view(const struct replica *replica, const struct matrix *view);

void replica_destroy(struct replica *replica);

/* heap_allot for device memory, which drops replicas, or waits to, before it refuses. Those that
 * `task` has just anchored stay; it may be NULL. */
enum verdict replica_displace(struct unit *unit, const struct task *task,
                              const struct charge *charge, struct allotment *allotment,
                              struct error *error);

#endif
