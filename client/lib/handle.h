/* The caller's handles, and what they stand for on the daemon. */
#ifndef CLIENT_LIB_HANDLE_H
#define CLIENT_LIB_HANDLE_H

#include "client/include/gemmd.h"
#include "proto/checkpoint.h"

/* An anonymous tensor, or one version of a set. */
struct resident {
    size_t references;
    uint64_t handle;     /* The daemon's... */
    uint64_t generation; /* ...in the session of this generation. */
    bool is_set;
    gemmd_set_info info;        /* Of a set. */
    struct checkpoint contents; /* Names and shapes; no data. */
};

/* With one reference, for the daemon's `handle` in the present session. Without memory, it closes
 * that and gives NULL. */
struct resident *resident_create(struct gemmd *connection, uint64_t handle);

/* The last reference closes the daemon's handle. */
void resident_drop(struct gemmd *connection, struct resident *resident);

enum handle_kind {
    HANDLE_TENSOR,
    HANDLE_SET
};

struct handle {
    uint64_t number; /* 0 in a free slot, whose `member` is then the next free one, plus 1. */
    enum handle_kind kind;
    uint32_t member;
    struct resident *resident;
};

/* Start it zeroed. */
struct handles {
    struct handle *slots;
    size_t count, capacity;
    uint32_t first_free; /* Plus 1. */
};

/* Takes a reference of its own. */
enum status handle_open(struct gemmd *connection, enum handle_kind kind, struct resident *resident,
                        size_t member, uint64_t *number, struct error *error);

/* Gives a copy, with no reference. */
enum status handle_find(const struct gemmd *connection, enum handle_kind kind, uint64_t number,
                        struct handle *handle, struct error *error);

enum status handle_close(struct gemmd *connection, enum handle_kind kind, uint64_t number,
                         struct error *error);

/* Once the session has ended. */
void handles_fini(struct gemmd *connection);

static inline const struct array *handle_array(const struct handle *tensor)
{
    return &tensor->resident->contents.arrays[tensor->member];
}

#endif
