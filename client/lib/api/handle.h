/* The caller's handles, and the residents that they stand for. */
#ifndef CLIENT_LIB_API_HANDLE_H
#define CLIENT_LIB_API_HANDLE_H

#include "client/lib/session/resident.h"
#include "proto/base/handle_table.h"

enum handle_kind {
    HANDLE_TENSOR,
    HANDLE_SET
};

struct handle {
    enum handle_kind kind;
    uint32_t member;
    struct resident *resident;
    struct array array; /* Of a tensor. Its name follows. */
    char name[];
};

enum status handles_check_room(const struct handle_table *handles, struct error *error);

/* Takes a reference of its own. With an `array`, which it copies, it is a tensor, and else a set.
 */
enum status handle_open(struct handle_table *handles, struct resident *resident, size_t member,
                        const struct array *array, uint64_t *number, struct error *error);

/* Valid until the next wait. NULL, with `error` filled, unless it is an open one of this kind. */
const struct handle *handle_find(const struct handle_table *handles, enum handle_kind kind,
                                 uint64_t number, struct error *error);

/* This may leave a Close in the queue. */
enum status handle_close(struct handle_table *handles, enum handle_kind kind, uint64_t number,
                         struct error *error);

/* Once the session has ended. */
void handles_fini(struct handle_table *handles);

static inline const struct array *handle_array(const struct handle *tensor)
{
    return &tensor->array;
}

#endif
