/* All that a plan is made from, and so the key under which it is cached. It has no padding. */
#ifndef DAEMON_CORE_PLAN_OUTLINE_H
#define DAEMON_CORE_PLAN_OUTLINE_H

#include "daemon/core/memory/buffer.h"
#include "daemon/core/request.h"
#include "daemon/device/device.h"

/* A quantised weight has its own form, then one for its terms, and then those of its planes. */
enum form_role {
    FORM_OPERAND,
    FORM_TERMS,
    FORM_FIRST_PLANE
};

/* A view, unchecked, without its place. */
struct form {
    __extension__ union {
        __extension__ struct {
            int64_t groups, rows, cols;
            int64_t group_stride, row_stride, col_stride;
        };
        struct coding_terms terms;
    };
    int32_t type;
    uint8_t operand;
    uint8_t kind;           /* Of its buffer. */
    uint8_t alignment_bits; /* The low zeros of its start, up to those of LAYOUT_BASE_BYTES. */
    __extension__ uint8_t listed : 1, role : 7;
};

static inline bool form_is_plane(const struct form *form)
{
    return form->role >= FORM_FIRST_PLANE;
}

static inline enum plane form_plane(const struct form *form)
{
    return (enum plane)(form->role - FORM_FIRST_PLANE);
}

/* In messages. */
static inline const char *form_name(const struct form *form)
{
    return form_is_plane(form) ? plane_name(form_plane(form)) : operand_name(form->operand);
}

struct outline {
    struct terms terms;
    uint32_t no_repacks; /* A set's tensors must be read from replicas of the whole. */
    uint32_t form_count;
    struct form forms[]; /* In the order of the operand table. */
};

static inline size_t outline_bytes(size_t form_count)
{
    return sizeof(struct outline) + form_count * sizeof(struct form);
}

/* Only a factor that may be used where it lies has its alignment in the key. */
static inline struct form form_of(const struct matrix *view, enum operand operand,
                                  enum buffer_kind kind, uint64_t offset_bytes)
{
    const bool counts = operand_traits[operand].is_factor && buffer_traits[kind].on_device;
    const uint64_t start = (counts ? offset_bytes : 0) | LAYOUT_BASE_BYTES;
    return (struct form){.groups = view->groups,
                         .rows = view->rows,
                         .cols = view->cols,
                         .group_stride = view->group_stride,
                         .row_stride = view->row_stride,
                         .col_stride = view->col_stride,
                         .type = (int32_t)view->type,
                         .operand = (uint8_t)operand,
                         .kind = (uint8_t)kind,
                         .alignment_bits = (uint8_t)__builtin_ctzll(start)};
}

static inline struct matrix form_matrix(const struct form *form)
{
    return (struct matrix){
        NULL,       (enum element)form->type, form->groups,     form->rows,
        form->cols, form->group_stride,       form->row_stride, form->col_stride};
}

#endif
