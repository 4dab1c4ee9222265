/* What has been appended to a set: records that follow the tensors in its file.
 *
 * A mark ahead of the records says where the last of them ends. An append writes its record past
 * that, syncs, moves the mark, and syncs again. So whatever lies past the mark was never
 * acknowledged, and whatever is amiss before it is damage; a start can tell which without reading
 * any rows.
 *
 * docs/state.md has the layout. */
#ifndef DAEMON_STORE_ANNEX_H
#define DAEMON_STORE_ANNEX_H

#include "daemon/core/content/content.h"
#include "daemon/store/file.h"
#include "proto/files/input.h"

/* Of a file that has only its tensors, both are where those end. */
struct annex {
    uint64_t start_bytes, end_bytes;
};

/* Where it would end with one more record. */
uint64_t annex_end_with(const struct annex *annex, const struct checkpoint *rows);

/* Adds the record of `rows`, and moves those there, as keeper.h has it. */
enum status annex_append(struct annex *annex, struct file *file, struct content *rows,
                         bool *changed, struct error *error);

/* Appends each record to `content`, and finds the end. STATUS_INVALID means damage. */
enum status annex_replay(struct annex *annex, struct file *file, const struct input *input,
                         struct content *content, struct error *error);

#endif
