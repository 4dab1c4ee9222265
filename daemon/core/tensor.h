/* An anonymous tensor, and the order of the tasks that use it.
 *
 * Tasks line up on a tensor as they arrive. A read goes ahead when no write is before it, and a
 * write when nothing is. A write that fails leaves damage, and reads fail until it is overwritten.
 */
#ifndef DAEMON_CORE_TENSOR_H
#define DAEMON_CORE_TENSOR_H

#include "daemon/core/damage.h"
#include "daemon/core/handle.h"
#include "daemon/core/heap.h"

struct task;

struct access {
    struct list link;
    struct task *task; /* NULL when it is in no line. */
    bool writes, granted;
};

struct tensor {
    struct object object;
    struct unit *unit;
    uint64_t size_bytes;
    struct allotment memory;
    struct list accesses;
    struct damage damage;
};

/* It has no memory yet. NULL when there is none for the struct. The caller holds one reference. */
struct tensor *tensor_create(struct unit *unit, uint64_t size_bytes);
enum verdict tensor_allot(struct tensor *tensor, struct tenant *tenant, struct error *error);

/* Lines the task up. False when it must wait. A task that is in line already keeps its one place,
 * and `access` is left unused; so line up a write before the same task's reads. */
bool tensor_enter(struct tensor *tensor, struct access *access, struct task *task, bool writes);

/* Leaves the line, and calls `grant` for each task whose turn on this tensor has come. */
void tensor_leave(struct tensor *tensor, struct access *access, void (*grant)(struct task *task));

bool tensor_is_damaged(const struct tensor *tensor);

/* Records how a write to `view` ended. A view whose `data` is NULL is the whole tensor. */
void tensor_note_write(struct tensor *tensor, const struct matrix *view, bool failed);

#endif
