/* One input of a product: a file's tensor in our memory, or a tensor in the daemon. */
#ifndef CLIENT_CLI_COMMANDS_OPERAND_H
#define CLIENT_CLI_COMMANDS_OPERAND_H

#include "client/cli/commands/arguments.h"

/* Zeroed, it is absent. */
struct operand {
    const char *name; /* As the user wrote it. */
    struct shape shape;
    struct checkpoint content; /* Of a file... */
    gemmd_tensor tensor;       /* ...or of @NAME. */
};

/* `name` is @NAME, or what source_read takes, or a list of numbers; NULL leaves it absent. It has
 * at most three dimensions. Call operand_fini whatever the result. */
enum status operand_open(struct operand *operand, const char *name,
                         const struct arguments *arguments, gemmd *connection, struct error *error);
void operand_fini(struct operand *operand);

/* The two halves of operand_open. */
enum status operand_load(struct operand *operand, const char *name,
                         const struct arguments *arguments, gemmd *connection, struct error *error);
enum status operand_check_rank(const struct operand *operand, struct error *error);

/* A tensor in the daemon stays as it is. */
enum status operand_convert(struct operand *operand, enum element type, struct error *error);

/* Apply --dtype to the factors of a product, and check that they can be multiplied. */
enum status operand_convert_factor(struct operand *factor, const struct arguments *arguments,
                                   struct error *error);
enum status operand_convert_factors(struct operand *a, struct operand *b,
                                    const struct arguments *arguments, struct error *error);

/* A vector is a row, and three dimensions are a stack. */
gemmd_view operand_view(const struct operand *operand);

#endif
