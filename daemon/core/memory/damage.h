/* The bytes of a tensor that failed writes have left unspecified.
 *
 * A failed write is mended by a write to the same view, or by writes with no gaps that cover it.
 * Past DAMAGE_PATCHES ranges the rest are kept as one range, so damage may be overstated, but is
 * never lost. A zeroed struct has none.
 */
#ifndef DAEMON_CORE_DAMAGE_H
#define DAEMON_CORE_DAMAGE_H

#include "proto/problem/matrix.h"

enum {
    DAMAGE_PATCHES = 32
};

/* One write: its view, and its span in bytes from the start of the tensor. */
struct patch {
    struct matrix view;
    struct extent bytes;
};

struct damage {
    struct patch *patches; /* Each spans what is left to mend. */
    size_t count;
    struct extent overflow;
};

bool damage_is_empty(const struct damage *damage);

/* A write has failed, or has succeeded. */
void damage_add(struct damage *damage, const struct patch *write);
void damage_mend(struct damage *damage, const struct patch *write);

void damage_fini(struct damage *damage);

#endif
