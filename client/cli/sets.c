/* ls, put, get and rm. Handles end with the connection. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/commands.h"
#include "client/cli/figure.h"
#include "client/cli/library.h"
#include "client/cli/progress.h"
#include "client/cli/sink.h"
#include "client/cli/source.h"
#include "proto/name.h"

/* Tensors in the daemon, in the order of their names, and a checkpoint that lists them. */
struct listing {
    gemmd_tensor *tensors;
    struct checkpoint content;
};

static void listing_fini(struct listing *listing)
{
    free(listing->tensors);
    checkpoint_fini(&listing->content);
}

static enum status list_tensor(gemmd *connection, gemmd_tensor tensor, struct checkpoint *content,
                               struct error *error)
{
    struct shape shape;
    const char *name = "";
    if (library_describe(connection, tensor, &shape, &name, error))
        return error->status;
    return checkpoint_add(content, name, strlen(name), &shape, error);
}

/* `name` is a set, or one tensor of a set. Call listing_fini whatever the result. */
static enum status listing_open(struct listing *listing, gemmd *connection, const char *name,
                                struct error *error)
{
    gemmd_set set = 0;
    gemmd_set_info info = GEMMD_SET_INFO_INIT;
    *listing = (struct listing){0};
    info.tensor_count = 1;
    if (!strchr(name, ':') && (library_check(gemmd_set_open(connection, name, NULL, &set), error) ||
                               library_check(gemmd_set_describe(connection, set, &info), error)))
        return error->status;
    if (!(listing->tensors = calloc(info.tensor_count + 1, sizeof *listing->tensors)))
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of tensors");
    for (size_t i = 0; i < info.tensor_count; i++) {
        gemmd_tensor *tensor = &listing->tensors[i];
        if (library_check(set ? gemmd_set_tensor_at(connection, set, i, tensor)
                              : gemmd_tensor_open(connection, name, tensor),
                          error) ||
            list_tensor(connection, *tensor, &listing->content, error))
            return error->status;
    }
    return STATUS_OK;
}

/* Names come last, since they may have spaces and any length. */
static void print_set(void *context, const gemmd_set_info *info)
{
    size_t *printed = context;
    if ((*printed)++ == 0)
        printf("%7s %10s  %-9s  %-12s  %s\n", "TENSORS", "SIZE", "ACCESS", "VERSION", "SET");
    printf("%7" PRIu64 " %10s  %-9s  %-12.12s  %s\n", info->tensor_count,
           figure_bytes((double)info->size_bytes).text,
           info->flags & GEMMD_PUBLISH ? "published" : "private", input_quotable(info->version),
           input_quotable(info->name));
}

static void print_tensors(const struct checkpoint *content)
{
    printf("%-6s %-16s %10s  %s\n", "TYPE", "SHAPE", "SIZE", "TENSOR");
    for (size_t i = 0; i < content->count; i++) {
        const struct array *array = &content->arrays[i];
        printf("%-6s %-16s %10s  %s\n", element_name(array->shape.type),
               figure_sides(&array->shape).text, figure_bytes((double)array->size_bytes).text,
               array->name);
    }
}

enum status command_ls(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    size_t printed = 0;
    if (arguments->operand_count == 1)
        return library_check(gemmd_set_list(connection, print_set, &printed), error);
    struct listing listing;
    const enum status status = listing_open(&listing, connection, arguments->operands[1], error);
    if (!status)
        print_tensors(&listing.content);
    listing_fini(&listing);
    return status;
}

static enum status download(gemmd *connection, struct listing *listing, struct error *error)
{
    struct checkpoint *content = &listing->content;
    enum status status = checkpoint_map(content, error);
    struct progress progress = progress_start("get", content->size_bytes);
    for (size_t i = 0; i < content->count && !status; i++) {
        const struct array *array = &content->arrays[i];
        gemmd_call *call;
        status = library_check(gemmd_tensor_read(connection, listing->tensors[i], 0,
                                                 content->data + array->offset_bytes,
                                                 array->size_bytes, &call),
                               error);
        if (!status)
            status = progress_follow(&progress, call, error);
    }
    progress_end(&progress);
    return status;
}

enum status command_get(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    struct listing listing;
    const bool failed =
        listing_open(&listing, connection, arguments->operands[1], error) ||
        sink_open(arguments_text(arguments, FLAG_OUTPUT), &listing.content, error) ||
        download(connection, &listing, error) || checkpoint_finish(&listing.content, error) ||
        sink_commit(&listing.content, error);
    sink_discard();
    listing_fini(&listing);
    return failed ? error->status : STATUS_OK;
}

static enum status upload(gemmd *connection, const char *name, const struct checkpoint *content,
                          uint64_t flags, struct error *error)
{
    gemmd_array *arrays = calloc(content->count, sizeof *arrays);
    if (!arrays)
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of tensors");
    for (size_t i = 0; i < content->count; i++) {
        const struct array *array = &content->arrays[i];
        arrays[i] = (gemmd_array){
            .size = sizeof *arrays,
            .name = array->name,
            .type = (gemmd_type)array->shape.type,
            .rank = array->shape.rank,
            .shape = array->shape.sides,
            .data = content->data + array->offset_bytes,
        };
    }
    gemmd_call *call;
    enum status status = library_check(
        gemmd_set_put(connection, name, arrays, content->count, flags, NULL, &call), error);
    if (!status)
        status = progress_wait("put", call, error);
    free(arrays);
    return status;
}

enum status command_put(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    const char *name = arguments->operands[1], *file = arguments->operands[2];
    const enum element type = (enum element)arguments_number(arguments, FLAG_DTYPE, ELEMENT_NONE);
    const uint64_t flags = (arguments_text(arguments, FLAG_PUBLISH) ? GEMMD_PUBLISH : 0) |
                           (arguments_text(arguments, FLAG_IF_ABSENT) ? GEMMD_IF_ABSENT : 0);
    struct set_name parsed;
    struct checkpoint content;
    if (name_parse_set(name, strlen(name), &parsed, error) ||
        source_read(arguments, file, &content, error))
        return error->status;
    const enum status status = source_convert(&content, type, error)
                                   ? input_blame(file, error)
                                   : upload(connection, name, &content, flags, error);
    checkpoint_fini(&content);
    return status;
}

enum status command_rm(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    return library_check(gemmd_set_remove(connection, arguments->operands[1]), error);
}
