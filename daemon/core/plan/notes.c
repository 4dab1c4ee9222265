#include "daemon/core/plan/notes.h"

enum status notes_report_size(const struct plan *plan, const struct ragged_fault *fault,
                              struct error *error)
{
    if (!fault->found)
        return STATUS_OK;
    if (fault->size < 0)
        return failure(error, STATUS_INVALID, "group %d has the negative size %" PRId64,
                       fault->group, fault->size);
    return failure(error, STATUS_INVALID,
                   "group %d, of size %" PRId64 ", takes the sizes past their limit of %" PRId64,
                   fault->group, fault->size, plan->size_limit);
}

enum status notes_report_group(const struct coding_fault *fault, struct error *error)
{
    if (!fault->found)
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "g_idx[%" PRId64 "] is %" PRId64 ", but the scales have %" PRId64 " groups",
                   fault->col, fault->value, fault->group_count);
}

enum status notes_report_index(const struct plan *plan, const struct index_fault *fault,
                               struct error *error)
{
    if (!fault->found)
        return STATUS_OK;
    if (plan->outline->terms.kind == PLAN_TAKE)
        return failure(error, STATUS_INVALID,
                       "id %" PRId64 " is %" PRId64 ", but the table has %" PRId64 " rows",
                       fault->row, fault->value, plan->index_limit);
    return failure(error, STATUS_INVALID,
                   "token %" PRId64 ", slot %d chooses expert %" PRId64 ", but there are %" PRId64
                   "; -1 or that number chooses none",
                   fault->row, fault->col, fault->value, plan->index_limit);
}
