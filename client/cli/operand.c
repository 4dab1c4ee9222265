#include "client/cli/operand.h"

#include "client/cli/figure.h"
#include "client/cli/library.h"
#include "client/cli/source.h"

static enum status read_file(struct operand *operand, const struct arguments *arguments,
                             struct error *error)
{
    const char *name = operand->name;
    struct checkpoint *content = &operand->content;
    const enum status status = source_is_list(name) ? source_read_list(name, content, error)
                                                    : source_read(arguments, name, content, error);
    if (status)
        return status;
    if (content->count > 1)
        return failure(error, STATUS_INVALID, "%s has %zu tensors; pick one, such as %s:%s",
                       input_quotable(name), content->count, input_quotable(name),
                       content->arrays->name);
    operand->shape = content->arrays->shape;
    return STATUS_OK;
}

static enum status open_tensor(struct operand *operand, gemmd *connection, struct error *error)
{
    if (library_check(gemmd_tensor_open(connection, operand->name + 1, &operand->tensor), error))
        return error->status;
    return library_describe(connection, operand->tensor, &operand->shape, NULL, error);
}

enum status operand_open(struct operand *operand, const char *name,
                         const struct arguments *arguments, gemmd *connection, struct error *error)
{
    *operand = (struct operand){.name = name};
    if (!name)
        return STATUS_OK;
    if (name[0] == '@' ? open_tensor(operand, connection, error)
                       : read_file(operand, arguments, error))
        return error->status;
    if (operand->shape.rank > 3)
        return failure(error, STATUS_INVALID, "%s is %s, but an operand has at most 3 dimensions",
                       input_quotable(name), figure_sides(&operand->shape).text);
    return STATUS_OK;
}

void operand_fini(struct operand *operand)
{
    checkpoint_fini(&operand->content);
}

enum status operand_convert(struct operand *operand, enum element type, struct error *error)
{
    if (operand->content.count == 0)
        return STATUS_OK;
    if (source_convert(&operand->content, type, error))
        return input_blame(operand->name, error);
    operand->shape = operand->content.arrays->shape;
    return STATUS_OK;
}

gemmd_view operand_view(const struct operand *operand)
{
    const struct shape *shape = &operand->shape;
    if (!shape->type)
        return (gemmd_view){0};
    const int64_t rows = shape->rank > 1 ? shape->sides[shape->rank - 2] : 1;
    const int64_t cols = shape->rank > 0 ? shape->sides[shape->rank - 1] : 1;
    gemmd_view view = gemmd_matrix((gemmd_type)shape->type, rows, cols, operand->content.data);
    view.tensor = operand->tensor;
    if (shape->rank == 3) {
        view.groups = shape->sides[0];
        view.group_stride = rows * cols;
    }
    return view;
}
