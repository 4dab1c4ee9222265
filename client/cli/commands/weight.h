/* Recognises a quantised weight, by the names, types and shapes of a checkpoint's tensors. */
#ifndef CLIENT_CLI_COMMANDS_WEIGHT_H
#define CLIENT_CLI_COMMANDS_WEIGHT_H

#include "client/cli/commands/operand.h"
#include "proto/problem/format.h"

/* Where the other tensors are. `open` gives STATUS_NOT_FOUND for a name that has none. */
struct neighbours {
    enum status (*open)(const struct neighbours *neighbours, const char *name,
                        struct operand *operand, struct error *error);
    const struct arguments *arguments;
    gemmd *connection;
    const void *context;
};

/* It must not move, since its view points into it. */
struct weight {
    bool is_quantized;
    struct operand planes[PLANE_COUNT]; /* The data is borrowed. */
    gemmd_quantized quantized;
    gemmd_view view;
    struct shape shape; /* Of its values. The type is left to the caller. */
};

/* Looks for the rest of a weight whose codes are in `data`, under --format and --block. It succeeds
 * if `data` is no such tensor. Where only the format is in doubt it fails with `shape` set. Call
 * weight_fini whatever the result. */
enum status weight_recognise(struct weight *weight, const struct operand *data,
                             const struct neighbours *neighbours, struct error *error);
void weight_fini(struct weight *weight);

#endif
