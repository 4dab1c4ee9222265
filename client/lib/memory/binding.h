/* Something that a request reads or writes: what the daemon is told of it, and what lies behind. */
#ifndef CLIENT_LIB_MEMORY_BINDING_H
#define CLIENT_LIB_MEMORY_BINDING_H

#include "client/include/gemmd.h"
#include "proto/problem/matrix.h"
#include "proto/wire/gemmd.pb-c.h"

enum access {
    ACCESS_READ,
    ACCESS_WRITE
};

struct binding {
    Gemmd__Wire__View view;
    Gemmd__Wire__Place place;
    struct matrix copied;          /* Row by row, in a stream; `data` is NULL when nothing is... */
    const struct excerpt *excerpt; /* ...or when its bytes come from this file. */
    struct block *block;       /* The gemmd_alloc memory that it keeps from being freed, or NULL. */
    struct resident *unopened; /* A set whose handle `place` still lacks, or NULL. */
    bool writes_tensor;        /* An anonymous one. */
    bool in_output;            /* It is in the output stream... */
    uint64_t output_offset_bytes; /* ...from here on. */
};

/* Empty, and with no place. */
static inline void binding_init(struct binding *binding)
{
    *binding = (struct binding){.view = GEMMD__WIRE__VIEW__INIT, .place = GEMMD__WIRE__PLACE__INIT};
}

/* Gives it the type, shape and strides of the caller's view. */
static inline void binding_describe(struct binding *binding, const gemmd_view *view)
{
    binding->view.type = (Gemmd__Wire__Type)view->type;
    binding->view.groups = view->groups;
    binding->view.rows = view->rows;
    binding->view.cols = view->cols;
    binding->view.group_stride = view->group_stride;
    binding->view.row_stride = view->row_stride;
    binding->view.col_stride = view->col_stride;
}

static inline void binding_set_place(struct binding *binding, uint64_t handle,
                                     uint64_t offset_bytes)
{
    binding->place.base_case = GEMMD__WIRE__PLACE__BASE_HANDLE;
    binding->place.handle = handle;
    binding->place.offset_bytes = offset_bytes;
}

#endif
