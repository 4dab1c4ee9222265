/* Tensors from the files that the command line names. */
#ifndef CLIENT_CLI_SOURCE_H
#define CLIENT_CLI_SOURCE_H

#include "client/cli/arguments.h"

/* `name` is FILE, FILE:TENSOR, or - for standard input. On failure the checkpoint is empty. */
enum status source_read(const struct arguments *arguments, const char *name,
                        struct checkpoint *checkpoint, struct error *error);

/* Whether `text` is numbers with commas between them, and no file's name. */
bool source_is_list(const char *text);

/* Such a list, as a vector of f64. */
enum status source_read_list(const char *text, struct checkpoint *checkpoint, struct error *error);

/* Converts a lone tensor, or the floating-point ones among several; the others are indices and
 * masks. It rounds, but refuses a value that `type` has no room for, or that is no integer when
 * `type` is. ELEMENT_NONE changes nothing. */
enum status source_convert(struct checkpoint *checkpoint, enum element type, struct error *error);

#endif
