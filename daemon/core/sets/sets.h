/* All sets: those that have a name now, the changes that wait, and where they are kept. */
#ifndef DAEMON_CORE_SETS_SETS_H
#define DAEMON_CORE_SETS_SETS_H

#include "daemon/core/memory/vault.h"
#include "daemon/core/sets/catalog.h"
#include "daemon/core/sets/keeper.h"
#include "daemon/core/sets/loader.h"

/* At once, on workers. The host has more workers than this, so products still get theirs. */
enum {
    SETS_WRITERS = 8
};

struct sets {
    struct ledger *ledger;
    struct keeper keeper;
    struct loader loader;
    struct vault *vaults[LIMIT_DEVICES];
    size_t vault_count;
    struct catalog catalog;
    struct list uploads; /* Puts and appends that have their memory, and are not yet whole. */
    struct list changes; /* In the order in which a tenant's take effect. */
    const char *writers[SETS_WRITERS]; /* The tenants whose sets workers are changing, or NULL. */
};

#endif
