/* A view, tied to the memory that it names. */
#ifndef DAEMON_CORE_BINDING_H
#define DAEMON_CORE_BINDING_H

#include "daemon/core/replica.h"
#include "daemon/core/session.h"
#include "daemon/core/tensor.h"

struct binding {
    enum operand operand; /* Only OPERAND_D is written. */
    enum home {
        HOME_NONE,
        HOME_STREAM,
        HOME_REGION,
        HOME_TENSOR,
        HOME_SET
    } home;
    struct place place;
    struct object *object;
    struct replica *replica;
    struct access access;

    /* Its `data` is NULL in a stream, and in the set's host memory in a set, until admission. */
    struct matrix matrix;

    /* The device works on a copy, at `scratch_offset` in the task's scratch. An axis along which
     * the matrix repeats itself may have length 1 there. */
    bool staged;
    struct matrix copy;
    uint64_t scratch_offset;
};

/* Checks that the session has the place and that the matrix lies inside it, and holds it. */
enum status binding_init(struct binding *binding, struct session *session, enum operand operand,
                         const struct matrix *matrix, const struct place *place,
                         uint64_t input_bytes, struct error *error);
void binding_fini(struct binding *binding);

/* NULL unless that is its home. */
struct tensor *binding_tensor(const struct binding *binding);
struct set *binding_set(const struct binding *binding);

/* For a staged binding whose copy has an address: the copy in, or for D, out. */
struct copy binding_copy(const struct binding *binding);

#endif
