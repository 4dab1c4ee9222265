/* One of the caller's views, checked. */
#ifndef CLIENT_LIB_API_GIVEN_H
#define CLIENT_LIB_API_GIVEN_H

#include "client/include/gemmd.h"
#include "proto/problem/matrix.h"
#include "proto/problem/operand.h"

struct given {
    const gemmd_view *view;
    const char *name; /* In messages; NULL for the operand's. */
    enum operand operand;
    bool is_used;         /* Else only its shape matters. */
    bool is_empty_stack;  /* Its 0 groups mean none, and not 1. */
    struct matrix matrix; /* `data` is NULL unless it is used, and in the caller's memory. */
};

static inline const char *given_name(const struct given *given)
{
    return given->name ? given->name : operand_name(given->operand);
}

/* One that points somewhere has only lost its type, and must not be passed over in silence. */
static inline bool view_is_absent(const gemmd_view *view)
{
    return !(view->type | view->reserved | (uintptr_t)view->data | view->tensor);
}

/* Checks what must hold before the view's memory is touched, and fills `matrix`. An empty view in
 * the caller's memory is then not used. */
enum status given_read(struct given *given, struct error *error);

/* Checks a list of an operand's views, but for those. */
enum status given_check_list(const gemmd_view *list, size_t count, enum operand operand,
                             struct error *error);

#endif
