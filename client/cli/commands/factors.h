/* The two factors of gemmctl matmul, of which B may be a quantised weight. */
#ifndef CLIENT_CLI_COMMANDS_FACTORS_H
#define CLIENT_CLI_COMMANDS_FACTORS_H

#include "client/cli/commands/weight.h"

/* Opens them and applies --dtype. If B is quantised, it gets the shape of the weight's values. Call
 * operand_fini and weight_fini whatever the result; all three start zeroed. */
enum status factors_open(struct operand *a, struct operand *b, struct weight *weight,
                         const struct arguments *arguments, gemmd *connection, struct error *error);

#endif
