/* Gives a file's tensors another type, and says what that costs. */
#ifndef CLIENT_CLI_FILES_CONVERT_H
#define CLIENT_CLI_FILES_CONVERT_H

#include "client/cli/files/shelf.h"

/* Converts a lone tensor, or the plain floats among several; the others are indices, masks and
 * packed weights. ELEMENT_NONE changes nothing.
 *
 * It refuses a value that `type` has no room for, or that is no integer when `type` is. Floats are
 * rounded, with a warning where that is more than a loss of digits: values that become zero, and
 * scales and integers that change at all. Messages name `file`. */
enum status convert_checkpoint(struct checkpoint *checkpoint, enum element type, const char *file,
                               struct error *error);

/* The same for a checkpoint that lies in files. What is converted moves to a scratch file. After a
 * failure it can only be ended. */
enum status convert_shelved(struct checkpoint *checkpoint, struct shelf *shelf, enum element type,
                            const char *file, struct error *error);

/* Warns of the infinities in a product of f16, whose range is the one that ordinary sums exceed. */
void convert_check_result(const struct checkpoint *result, const char *file);

#endif
