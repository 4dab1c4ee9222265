/* put and append. Tensors stay in their files wherever they are stored as the daemon takes them,
 * and the library reads them as it sends them. */
#include <stdlib.h>
#include <string.h>

#include "client/cli/calls/library.h"
#include "client/cli/calls/progress.h"
#include "client/cli/commands/commands.h"
#include "client/cli/files/convert.h"
#include "client/cli/files/source.h"
#include "proto/base/name.h"

/* A file's tensors, as the library takes them. */
struct upload {
    struct checkpoint content;
    struct shelf shelf;
    gemmd_file *files;
    gemmd_array *arrays;
};

static gemmd_array describe(const struct upload *upload, const struct array *array)
{
    const unsigned char *data = upload->content.data;
    return (gemmd_array){
        .size = sizeof(gemmd_array),
        .name = array->name,
        .type = (gemmd_type)array->shape.type,
        .rank = array->shape.rank,
        .shape = array->shape.sides,
        .data = data ? data + array->offset_bytes : NULL,
        .file = data ? NULL : &upload->files[array->file],
        .file_offset_bytes = data ? 0 : array->offset_bytes,
    };
}

static enum status describe_all(struct upload *upload, struct error *error)
{
    const struct shelf *shelf = &upload->shelf;
    upload->files = calloc(shelf->locator.count + 1, sizeof *upload->files);
    upload->arrays = calloc(upload->content.count, sizeof *upload->arrays);
    if (!upload->files || !upload->arrays)
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of tensors");
    for (uint32_t i = 0; i < shelf->locator.count; i++)
        upload->files[i] =
            (gemmd_file){sizeof(gemmd_file), shelf->inputs[i].fd, shelf->inputs[i].changed_ns};
    for (size_t i = 0; i < upload->content.count; i++)
        upload->arrays[i] = describe(upload, &upload->content.arrays[i]);
    return STATUS_OK;
}

/* The set's name is checked first, since the file may take long. Call upload_fini whatever the
 * result. */
static enum status upload_open(struct upload *upload, const struct arguments *arguments,
                               const char *set, struct error *error)
{
    const char *file = arguments->operands[2];
    const enum element type = (enum element)arguments_number(arguments, FLAG_DTYPE, ELEMENT_NONE);
    const struct text_options text = arguments_text_options(arguments, file);
    struct set_name parsed;
    *upload = (struct upload){0};
    shelf_init(&upload->shelf);
    if (name_parse_set(set, strlen(set), &parsed, error) ||
        source_read(file, type, &text, &upload->shelf.locator, &upload->content, error) ||
        (upload->content.data
             ? convert_checkpoint(&upload->content, type, file, error)
             : convert_shelved(&upload->content, &upload->shelf, type, file, error)))
        return error->status;
    return describe_all(upload, error);
}

static void upload_fini(struct upload *upload)
{
    free(upload->arrays);
    free(upload->files);
    shelf_fini(&upload->shelf);
    checkpoint_fini(&upload->content);
}

enum status command_put(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    const char *set = arguments->operands[1];
    const uint64_t flags = (arguments_text(arguments, FLAG_PUBLISH) ? GEMMD_PUBLISH : 0) |
                           (arguments_text(arguments, FLAG_IF_ABSENT) ? GEMMD_IF_ABSENT : 0);
    struct upload upload;
    gemmd_call *call;
    const bool failed = upload_open(&upload, arguments, set, error) ||
                        library_check(gemmd_set_put(connection, set, upload.arrays,
                                                    upload.content.count, flags, NULL, &call),
                                      error) ||
                        progress_wait("put", call, error);
    upload_fini(&upload);
    return failed ? error->status : STATUS_OK;
}

/* `tensor` may be NULL, for the names in the file. */
static enum status upload_rename(struct upload *upload, const char *tensor, const char *file,
                                 struct error *error)
{
    if (!tensor)
        return STATUS_OK;
    upload->arrays->name = tensor;
    if (upload->content.count == 1)
        return STATUS_OK;
    error_format(error, STATUS_INVALID, "it has %zu tensors; name one, as in FILE:TENSOR",
                 upload->content.count);
    return input_blame(file, error);
}

enum status command_append(const struct arguments *arguments, gemmd *connection,
                           struct error *error)
{
    char *tensor = strdupa(arguments->operands[1]);
    const char *set = strsep(&tensor, ":");
    const uint64_t flags = arguments_text(arguments, FLAG_PUBLISH) ? GEMMD_PUBLISH : 0;
    struct upload upload;
    gemmd_call *call;
    const bool failed = upload_open(&upload, arguments, set, error) ||
                        upload_rename(&upload, tensor, arguments->operands[2], error) ||
                        library_check(gemmd_set_append(connection, set, NULL, upload.arrays,
                                                       upload.content.count, flags, NULL, &call),
                                      error) ||
                        progress_wait("append", call, error);
    upload_fini(&upload);
    return failed ? error->status : STATUS_OK;
}
