/* A client's put, append or removal as a change: what it asks of the present set, what a worker
 * does for it, and the version that it leaves. */
#ifndef DAEMON_CORE_SETS_AMENDMENT_H
#define DAEMON_CORE_SETS_AMENDMENT_H

#include "daemon/core/sets/change.h"
#include "daemon/core/sets/upload.h"

/* It is submitted once its upload is whole. The change's set is the one that was uploaded. */
struct amendment {
    struct change change;
    struct upload upload;
    enum request_kind kind;
    bool if_absent;
    char expected[VERSION_DIGITS + 1]; /* A version, or empty. */
    struct set *present;
};

/* For its change_ops. */
bool amendment_begin(struct change *change, struct set *present);
enum status amendment_apply(struct change *change, struct error *error);
void amendment_settle(struct change *change);

#endif
