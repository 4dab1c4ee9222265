/* Appending one content's rows to another. It takes time for the rows, and none for the rest. */
#ifndef DAEMON_CORE_CONTENT_GROWTH_H
#define DAEMON_CORE_CONTENT_GROWTH_H

#include "daemon/core/content/content.h"

/* Checks that each of the rows' tensors continues one of the content's, and makes room for it. */
enum status growth_prepare(struct content *content, const struct checkpoint *rows,
                           struct error *error);

/* After that, makes the next edition. It takes the sums and the sources of `rows`, which has been
 * placed and has its version. */
void growth_commit(struct content *content, struct content *rows);

#endif
