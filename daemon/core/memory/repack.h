/* A replica of one view of a set's tensor, in a layout that the device can read. */
#ifndef DAEMON_CORE_MEMORY_REPACK_H
#define DAEMON_CORE_MEMORY_REPACK_H

#include "daemon/core/memory/replica.h"

/* As replica_use for `view`, which starts `offset_bytes` into the member, repacked as `layout`.
 * Also NULL when the member has as many repacks as it may. */
struct replica *repack_use(struct vault *vault, struct members *members, uint32_t member,
                           uint64_t offset_bytes, const struct matrix *view,
                           const struct matrix *layout);

/* The copy that makes its rows from `first` to `end`. The source has no address, but an offset in
 * the tensor. */
struct copy repack_copy(const struct replica *replica, uint64_t first, uint64_t end,
                        int64_t *offset_bytes);

#endif
