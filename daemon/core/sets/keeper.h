/* Where sets are kept. Workers call it, several at once, but never with two deeds for one name. */
#ifndef DAEMON_CORE_SETS_KEEPER_H
#define DAEMON_CORE_SETS_KEEPER_H

#include "daemon/core/content/content.h"
#include "proto/base/name.h"

/* A failure leaves the old value. Where even that cannot be done, `changed` is set as it is for a
 * success, so that the catalog still follows the disk. */
struct deed {
    const struct set_name *name;
    bool published;
    struct content *present; /* Or NULL. It stays readable, whatever becomes of the set. */

    /* What a put or an append has brought, placed in its one source: memory or a draft. The keeper
     * moves it to the set's file, and gives it its version and sums. */
    struct content *given;
    bool changed;
};

/* A file for an upload that is too large for memory. Its stream starts at `base_bytes`. */
struct draft {
    struct source *source;
    uint64_t base_bytes;
};

struct keeper {
    void *context;

    /* For `given`, which has only its index yet, and comes to own the draft's source. */
    enum status (*draft)(void *context, const struct deed *deed, bool appends, struct draft *draft,
                         struct error *error);
    enum status (*write)(struct source *draft, uint64_t offset_bytes, const void *data,
                         uint64_t size_bytes, struct error *error);

    enum status (*save)(void *context, struct deed *deed, struct error *error);
    enum status (*append)(void *context, struct deed *deed, struct error *error);
    enum status (*remove)(void *context, struct deed *deed, struct error *error);
};

#endif
