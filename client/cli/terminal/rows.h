/* Sets and tensors, printed as they come: as a table, or as a JSON array. */
#ifndef CLIENT_CLI_TERMINAL_ROWS_H
#define CLIENT_CLI_TERMINAL_ROWS_H

#include <gemmd.h>

#include "proto/problem/checkpoint.h"

/* Start it with only `json` set. */
struct rows {
    bool json, failed;
    size_t count;
};

/* `context` is a struct rows, as for gemmd_set_list. */
void rows_print_set(void *context, const gemmd_set_info *info);

/* The quantised weight whose codes a tensor holds. What is not known is NULL. */
struct weight_row {
    const char *format;
    const struct shape *shape;
    const char *doubt;
};

/* `weight` may be NULL. */
void rows_begin_tensors(const struct rows *rows);
void rows_print_tensor(struct rows *rows, const struct array *array,
                       const struct weight_row *weight);

enum status rows_end(const struct rows *rows, struct error *error);

#endif
