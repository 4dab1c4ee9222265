#include "client/cli/commands/operand.h"

#include "client/cli/calls/library.h"
#include "client/cli/files/convert.h"
#include "client/cli/files/source.h"
#include "client/cli/terminal/figure.h"

static enum status read_file(struct operand *operand, const struct arguments *arguments,
                             struct error *error)
{
    const char *name = operand->name;
    struct checkpoint *content = &operand->content;
    const enum element type = (enum element)arguments_number(arguments, FLAG_DTYPE, ELEMENT_NONE);
    const struct text_options text = arguments_text_options(arguments, name);
    const enum status status = source_is_list(name)
                                   ? source_read_list(name, content, error)
                                   : source_read(name, type, &text, NULL, content, error);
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

enum status operand_load(struct operand *operand, const char *name,
                         const struct arguments *arguments, gemmd *connection, struct error *error)
{
    *operand = (struct operand){.name = name};
    if (!name)
        return STATUS_OK;
    return name[0] == '@' ? open_tensor(operand, connection, error)
                          : read_file(operand, arguments, error);
}

enum status operand_check_rank(const struct operand *operand, struct error *error)
{
    if (operand->shape.rank > 3)
        return failure(error, STATUS_INVALID, "%s is %s, but an operand has at most 3 dimensions",
                       input_quotable(operand->name), figure_sides(&operand->shape).text);
    return STATUS_OK;
}

enum status operand_open(struct operand *operand, const char *name,
                         const struct arguments *arguments, gemmd *connection, struct error *error)
{
    return operand_load(operand, name, arguments, connection, error)
               ? error->status
               : operand_check_rank(operand, error);
}

void operand_fini(struct operand *operand)
{
    checkpoint_fini(&operand->content);
}

enum status operand_convert(struct operand *operand, enum element type, struct error *error)
{
    if (operand->content.count == 0)
        return STATUS_OK;
    if (convert_checkpoint(&operand->content, type, operand->name, error))
        return error->status;
    operand->shape = operand->content.arrays->shape;
    return STATUS_OK;
}

enum status operand_convert_factor(struct operand *factor, const struct arguments *arguments,
                                   struct error *error)
{
    const enum element asked = (enum element)arguments_number(arguments, FLAG_DTYPE, ELEMENT_NONE);
    if (operand_convert(factor, asked, error))
        return error->status;
    const enum element type = factor->shape.type;
    if (asked && type != asked && !(element_is_fp8(type) && element_is_fp8(asked)))
        return failure(error, STATUS_INVALID,
                       "%s is %s, and --dtype converts only files; put it with --dtype %s",
                       input_quotable(factor->name), element_name(type), element_name(asked));
    if (!element_sum_type(type))
        return failure(error, STATUS_INVALID, "%s is %s, which no product takes%s",
                       input_quotable(factor->name), element_name(type),
                       element_kind(type) == ELEMENT_OPAQUE
                           ? ""
                           : "; convert it with --dtype f64, f32, bf16, f16 or int8");
    return STATUS_OK;
}

enum status operand_convert_factors(struct operand *a, struct operand *b,
                                    const struct arguments *arguments, struct error *error)
{
    if (operand_convert_factor(a, arguments, error) || operand_convert_factor(b, arguments, error))
        return error->status;
    if (a->shape.type == b->shape.type ||
        (element_is_fp8(a->shape.type) && element_is_fp8(b->shape.type)))
        return STATUS_OK;
    const bool wider_b = element_size(b->shape.type) > element_size(a->shape.type);
    const struct operand *model = b->tensor || (wider_b && !a->tensor) ? b : a;
    return failure(error, STATUS_INVALID, "A is %s but B is %s; %s --dtype %s",
                   element_name(a->shape.type), element_name(b->shape.type),
                   a->tensor && b->tensor ? "put A again with" : "give them one type, such as with",
                   element_name(model->shape.type));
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
