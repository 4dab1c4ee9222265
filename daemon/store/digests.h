/* A content's digest as bytes: its version's digits, and then the sums of each tensor in the order
 * of the names. And files of those, which spare a start from reading the tensors.
 *
 * Such a file is only a cache. It is never synced, and one that is torn or is for other tensors is
 * passed over. The sums are checked at each read, so even a stale one cannot give a wrong result.
 */
#ifndef DAEMON_STORE_DIGESTS_H
#define DAEMON_STORE_DIGESTS_H

#include "daemon/core/content/content.h"

uint64_t digest_bytes(const struct checkpoint *index);
void digest_encode(const struct content *content, char *to);

/* For a placed content. */
enum status digest_decode(struct content *content, const char *from, struct error *error);

/* `stamp` tells apart what files have held; where the tensors lie in them is added to it. Failing
 * to save is no harm. */
void digest_save(const char *path, uint64_t stamp, const struct content *content);
bool digest_recall(const char *path, uint64_t stamp, struct content *content);

#endif
