/* ls, get and rm. Handles end with the connection. */
#include <stdlib.h>
#include <string.h>

#include "client/cli/calls/library.h"
#include "client/cli/calls/progress.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/weight.h"
#include "client/cli/files/sink.h"
#include "client/cli/terminal/rows.h"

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

static struct operand listed_operand(const struct listing *listing, const struct array *array)
{
    return (struct operand){.name = array->name,
                            .shape = array->shape,
                            .tensor = listing->tensors[array - listing->content.arrays]};
}

static enum status open_listed(const struct neighbours *neighbours, const char *name,
                               struct operand *operand, struct error *error)
{
    const struct listing *listing = neighbours->context;
    const struct array *array = checkpoint_find(&listing->content, name);
    if (!array)
        return failure(error, STATUS_NOT_FOUND, "there is no %s", name);
    *operand = listed_operand(listing, array);
    return STATUS_OK;
}

static void print_tensor(const struct neighbours *neighbours, const struct array *array,
                         struct rows *rows)
{
    const struct operand data = listed_operand(neighbours->context, array);
    struct weight weight;
    struct error doubt;
    const bool is_doubtful = weight_recognise(&weight, &data, neighbours, &doubt) != STATUS_OK;
    const struct format_traits *format = format_traits(weight.quantized.format);
    const struct weight_row row = {is_doubtful || !format ? NULL : format->name,
                                   weight.shape.rank ? &weight.shape : NULL,
                                   is_doubtful ? doubt.message : NULL};
    rows_print_tensor(rows, array, weight.is_quantized ? &row : NULL);
    weight_fini(&weight);
}

static enum status print_tensors(gemmd *connection, const struct arguments *arguments,
                                 struct rows *rows, struct error *error)
{
    struct listing listing;
    const struct neighbours neighbours = {open_listed, arguments, connection, &listing};
    const enum status status = listing_open(&listing, connection, arguments->operands[1], error);
    if (!status)
        rows_begin_tensors(rows);
    for (size_t i = 0; !status && i < listing.content.count; i++)
        print_tensor(&neighbours, &listing.content.arrays[i], rows);
    listing_fini(&listing);
    return status;
}

enum status command_ls(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    struct rows rows = {.json = arguments_text(arguments, FLAG_JSON) != NULL};
    const enum status status =
        arguments->operand_count == 1
            ? library_check(gemmd_set_list(connection, rows_print_set, &rows), error)
            : print_tensors(connection, arguments, &rows, error);
    return status ? status : rows_end(&rows, error);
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
        sinks_commit(error);
    sinks_discard();
    listing_fini(&listing);
    return failed ? error->status : STATUS_OK;
}

enum status command_rm(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    return library_check(gemmd_set_remove(connection, arguments->operands[1]), error);
}
