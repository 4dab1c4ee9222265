#include "client/lib/api/given.h"

#include "proto/base/limits.h"

static enum status check_view(const gemmd_view *view, const char *name, struct error *error)
{
    if (view->type == GEMMD_NO_TYPE)
        return failure(error, STATUS_INVALID, "%s has no type", name);
    if (view->type == GEMMD_QUANTIZED)
        return failure(error, STATUS_INVALID,
                       "%s is quantised, but only a weight can be, and in a list all or none",
                       name);
    if (view->reserved)
        return failure(error, STATUS_UNSUPPORTED, "%s has `reserved` set to %u", name,
                       view->reserved);
    if (view->data && view->tensor)
        return failure(error, STATUS_INVALID, "%s has both data and a tensor", name);
    if (view->offset < -LIMIT_SPAN || view->offset > LIMIT_SPAN)
        return failure(error, STATUS_INVALID,
                       "%s has the offset %" PRId64 ", which is past any memory", name,
                       view->offset);
    return STATUS_OK;
}

enum status given_read(struct given *given, struct error *error)
{
    const gemmd_view *view = given->view;
    const char *name = given_name(given);
    given->matrix = (struct matrix){
        .type = (enum element)view->type,
        .groups = view->groups || given->is_empty_stack ? view->groups : 1,
        .rows = view->rows,
        .cols = view->cols,
        .group_stride = view->group_stride,
        .row_stride = view->row_stride,
        .col_stride = view->col_stride,
    };
    if (check_view(view, name, error) || matrix_check(&given->matrix, name, error))
        return error->status;
    given->is_used &= view->tensor || !matrix_is_empty(&given->matrix);
    if (given->is_used && view->data)
        given->matrix.data =
            (char *)view->data + view->offset * (int64_t)element_size(given->matrix.type);
    return STATUS_OK;
}

enum status given_check_list(const gemmd_view *list, size_t count, enum operand operand,
                             struct error *error)
{
    if (count > LIMIT_GROUPS)
        return failure(error, STATUS_INVALID, "%s has %zu weights, but the limit is %d",
                       operand_list_name(operand), count, LIMIT_GROUPS);
    if (count > 0 && !list)
        return failure(error, STATUS_INVALID, "the count is %zu, but %s is NULL", count,
                       operand_list_name(operand));
    return STATUS_OK;
}
