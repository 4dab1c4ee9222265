/* Which file a folder's weights are in. */
#ifndef PROTO_FILES_FOLDER_H
#define PROTO_FILES_FOLDER_H

#include <limits.h>

#include "proto/files/input.h"

/* Gives the path of the file that transformers would load from `folder`; where it would find none,
 * that of the folder's only checkpoint. */
enum status folder_find_weights(const char *folder, warning_function *warn, char path[PATH_MAX],
                                struct error *error);

#endif
