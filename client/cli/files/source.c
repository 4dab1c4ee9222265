#include "client/cli/files/source.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "client/cli/terminal/warning.h"
#include "client/cli/text/cell.h"
#include "proto/files/load.h"

/* Both a path and a tensor's name may have colons. The longest path that exists is the file. */
static const char *split_tensor(char *path)
{
    if (access(path, F_OK) == 0)
        return NULL;
    for (char *colon = path + strlen(path); (colon = memrchr(path, ':', (size_t)(colon - path)));) {
        *colon = '\0';
        if (access(path, F_OK) == 0)
            return colon + 1;
        *colon = ':';
    }
    return NULL;
}

enum status source_read(const char *name, enum element raw_type, const struct text_options *text,
                        struct locator *locator, struct checkpoint *checkpoint, struct error *error)
{
    *checkpoint = (struct checkpoint){0};
    char *path = strdup(strcmp(name, "-") == 0 ? "/dev/stdin" : name);
    if (!path)
        return failure(error, STATUS_NO_MEMORY, "no memory");
    const char *only = split_tensor(path);
    const struct load_options options = {
        .only = only,
        .locator = only ? NULL : locator,
        .raw_type = raw_type,
        .warn = warning_print,
        .read_other = text_read,
        .context = text,
    };
    const enum status status = load_checkpoint(path, &options, checkpoint, error);
    free(path);
    return status;
}

/* The count of its numbers, or 0 if it has anything else. `values` may be NULL. */
static int64_t parse_list(const char *text, double *values)
{
    int64_t count = 0;
    double value;
    for (struct cell cell; cell_next(&text, ',', &cell); count++)
        if (!cell_parse(cell, '.', false, values ? &values[count] : &value))
            return 0;
    return count;
}

bool source_is_list(const char *text)
{
    return parse_list(text, NULL) > 0 && access(text, F_OK) != 0;
}

enum status source_read_list(const char *text, struct checkpoint *checkpoint, struct error *error)
{
    const struct shape shape = {ELEMENT_F64, 1, {parse_list(text, NULL)}};
    *checkpoint = (struct checkpoint){0};
    if (checkpoint_add(checkpoint, "", 0, &shape, error) || checkpoint_map(checkpoint, error)) {
        checkpoint_fini(checkpoint);
        return error->status;
    }
    parse_list(text, (double *)checkpoint->data);
    return STATUS_OK;
}
