#include "client/cli/terminal/rows.h"

#include <inttypes.h>
#include <jansson.h>

#include "client/cli/terminal/figure.h"
#include "proto/files/input.h"

/* Takes over `row`, which is NULL if there was no memory for it. */
static void print_json(struct rows *rows, json_t *row)
{
    fputs(rows->count++ ? ",\n  " : "[\n  ", stdout);
    rows->failed |= !row;
    json_dumpf(row, stdout, 0);
    json_decref(row);
}

/* Names come last in a table, since they may have spaces and any length. */
void rows_print_set(void *context, const gemmd_set_info *info)
{
    struct rows *rows = context;
    const bool published = info->flags & GEMMD_PUBLISH;
    if (rows->json) {
        print_json(rows, json_pack("{s:s, s:s, s:b, s:I, s:I}", "name", info->name, "version",
                                   info->version, "published", published, "tensor_count",
                                   (json_int_t)info->tensor_count, "size_bytes",
                                   (json_int_t)info->size_bytes));
        return;
    }
    if (rows->count++ == 0)
        printf("%7s %10s  %-9s  %-12s  %s\n", "TENSORS", "SIZE", "ACCESS", "VERSION", "SET");
    printf("%7" PRIu64 " %10s  %-9s  %-12.12s  %s\n", info->tensor_count,
           figure_bytes((double)info->size_bytes).text, published ? "published" : "private",
           input_quotable(info->version), input_quotable(info->name));
}

static json_t *sides_json(const struct shape *shape)
{
    json_t *sides = json_array();
    for (int axis = 0; axis < shape->rank; axis++)
        if (json_array_append_new(sides, json_integer(shape->sides[axis])) != 0) {
            json_decref(sides);
            return NULL;
        }
    return sides;
}

static json_t *weight_json(const struct weight_row *weight)
{
    return json_pack("{s:s*, s:o*, s:s*}", "format", weight->format, "shape",
                     weight->shape ? sides_json(weight->shape) : NULL, "doubt", weight->doubt);
}

static json_t *tensor_json(const struct array *array, const struct weight_row *weight)
{
    return json_pack("{s:s, s:s, s:o, s:I, s:o*}", "name", array->name, "type",
                     element_name(array->shape.type), "shape", sides_json(&array->shape),
                     "size_bytes", (json_int_t)array->size_bytes, "quantized",
                     weight ? weight_json(weight) : NULL);
}

void rows_begin_tensors(const struct rows *rows)
{
    if (!rows->json)
        printf("%-8s %-16s %10s  %s\n", "TYPE", "SHAPE", "SIZE", "TENSOR");
}

/* A weight has a line of its own, below its codes. */
void rows_print_tensor(struct rows *rows, const struct array *array,
                       const struct weight_row *weight)
{
    if (rows->json) {
        print_json(rows, tensor_json(array, weight));
        return;
    }
    printf("%-8s %-16s %10s  %s\n", element_name(array->shape.type),
           figure_sides(&array->shape).text, figure_bytes((double)array->size_bytes).text,
           array->name);
    if (weight)
        printf("%-8s %-16s %10s  = a quantised weight%s%s\n", weight->format ? weight->format : "?",
               weight->shape ? figure_sides(weight->shape).text : "?", "",
               weight->doubt ? ": " : "", weight->doubt ? weight->doubt : "");
}

enum status rows_end(const struct rows *rows, struct error *error)
{
    if (rows->json)
        puts(rows->count ? "\n]" : "[]");
    return rows->failed ? failure(error, STATUS_NO_MEMORY, "no memory for the list") : STATUS_OK;
}
