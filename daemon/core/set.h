/* One version of a named set. Its content lies in host memory; devices get replicas of it. */
#ifndef DAEMON_CORE_SET_H
#define DAEMON_CORE_SET_H

#include "daemon/core/handle.h"
#include "daemon/core/tenant.h"

struct set {
    struct object object;
    struct set_name name;
    char full_name[sizeof(struct set_name)]; /* TENANT/SET */
    char version[VERSION_DIGITS + 1];
    bool published;
    struct checkpoint content;
    struct list *replicas; /* A list for each tensor. */
    struct charge charge;
    struct work work;
};

/* What a set with this content is charged: its data and its bookkeeping. */
uint64_t set_charge_bytes(const struct checkpoint *content);

/* Takes over a finished `content`, and charges the tenant. NULL, with neither done, when there is
 * no memory. The caller holds the one reference. */
struct set *set_create(struct tenant *tenant, const struct set_name *name, bool published,
                       struct checkpoint *content);

/* Fills `version` from the content. It is slow, and any one thread may call it. */
void set_hash(struct set *set);

void set_format_name(const struct set_name *name, char full_name[sizeof(struct set_name)]);

#endif
