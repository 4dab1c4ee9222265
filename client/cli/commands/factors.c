#include "client/cli/commands/factors.h"

#include "client/cli/terminal/warning.h"

static enum status open_neighbour(const struct neighbours *neighbours, const char *name,
                                  struct operand *operand, struct error *error)
{
    return operand_load(operand, name, neighbours->arguments, neighbours->connection, error);
}

static enum element type_of_a(const struct operand *a, const struct arguments *arguments)
{
    return a->tensor ? a->shape.type
                     : (enum element)arguments_number(arguments, FLAG_DTYPE, a->shape.type);
}

/* A product of two 8-bit matrices, or one with scales of its own, takes B's codes as they are. */
static bool wants_codes(const struct operand *a, const struct operand *b,
                        const struct arguments *arguments)
{
    return element_sum_type(b->shape.type) && !arguments_text(arguments, FLAG_FORMAT) &&
           (element_size(type_of_a(a, arguments)) == 1 || arguments_text(arguments, FLAG_SCALE_B));
}

static enum status recognise(struct weight *weight, const struct operand *a,
                             const struct operand *b, const struct neighbours *neighbours,
                             struct error *error)
{
    const struct arguments *arguments = neighbours->arguments;
    const enum status status = weight_recognise(weight, b, neighbours, error);
    if (wants_codes(a, b, arguments)) {
        if (weight->is_quantized && !arguments_text(arguments, FLAG_SCALE_B))
            input_warn(warning_print, b->name,
                       "its scales are applied only to an A of bf16 or f16");
        weight->is_quantized = false;
    } else if (status) {
        return failure(error, status, "%s: %s", input_quotable(b->name), error->message);
    }
    if (!weight->is_quantized &&
        (arguments_number(arguments, FLAG_FORMAT, 0) || arguments_text(arguments, FLAG_BLOCK)))
        return failure(error, STATUS_INVALID,
                       "--format or --block is given, but %s is not the codes of such a weight, "
                       "with its scales beside it",
                       input_quotable(b->name));
    return STATUS_OK;
}

static enum status take_weight(struct operand *a, struct operand *b, const struct weight *weight,
                               const struct arguments *arguments, struct error *error)
{
    const enum element type = type_of_a(a, arguments);
    if (type != ELEMENT_BF16 && type != ELEMENT_F16)
        return failure(error, STATUS_INVALID,
                       "B is quantised, so A cannot be %s; %s --dtype bf16 or f16",
                       element_name(type), a->tensor ? "put it again with" : "convert it with");
    b->shape = weight->shape;
    b->shape.type = type;
    return operand_convert_factor(a, arguments, error);
}

enum status factors_open(struct operand *a, struct operand *b, struct weight *weight,
                         const struct arguments *arguments, gemmd *connection, struct error *error)
{
    const struct neighbours neighbours = {open_neighbour, arguments, connection, NULL};
    if (operand_open(a, arguments->operands[1], arguments, connection, error) ||
        operand_load(b, arguments->operands[2], arguments, connection, error) ||
        recognise(weight, a, b, &neighbours, error))
        return error->status;
    if (weight->is_quantized)
        return take_weight(a, b, weight, arguments, error);
    return operand_check_rank(b, error) ? error->status
                                        : operand_convert_factors(a, b, arguments, error);
}
