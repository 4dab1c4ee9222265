/* Tensors from the files that the command line names. */
#ifndef CLIENT_CLI_FILES_SOURCE_H
#define CLIENT_CLI_FILES_SOURCE_H

#include "client/cli/text/text.h"

/* `name` is FILE, FILE:TENSOR, or - for standard input. `raw_type` is as in npy_read. `locator` may
 * be NULL, and is as in load_options. On failure the checkpoint is empty. */
enum status source_read(const char *name, enum element raw_type, const struct text_options *text,
                        struct locator *locator, struct checkpoint *checkpoint,
                        struct error *error);

/* Whether `text` is numbers with commas between them, and no file's name. */
bool source_is_list(const char *text);

/* Such a list, as a vector of f64. */
enum status source_read_list(const char *text, struct checkpoint *checkpoint, struct error *error);

#endif
