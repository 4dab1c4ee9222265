#include "client/cli/files/shelf.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "proto/base/list.h"
#include "proto/files/output.h"

enum {
    MEMORY_SCRATCH_BYTES = 256 << 20
};

/* Takes over its descriptor. */
static enum status keep(struct shelf *shelf, struct input input, struct error *error)
{
    struct input *inputs = reallocarray(shelf->inputs, shelf->locator.count + 1, sizeof *inputs);
    if (!inputs) {
        input_close(&input);
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of files");
    }
    inputs[shelf->locator.count++] = input;
    shelf->inputs = inputs;
    return STATUS_OK;
}

static enum status add(struct locator *locator, const struct input *input, const char *path,
                       struct error *error)
{
    (void)path;
    struct input copy = *input;
    if ((copy.fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0)) < 0)
        return failure(error, STATUS_STORAGE, "cannot keep it open: %s", strerror(errno));
    return keep(container_of(locator, struct shelf, locator), copy, error);
}

void shelf_init(struct shelf *shelf)
{
    *shelf = (struct shelf){.locator.add = add};
}

void shelf_fini(struct shelf *shelf)
{
    for (uint32_t i = 0; i < shelf->locator.count; i++)
        input_close(&shelf->inputs[i]);
    free(shelf->inputs);
}

enum status shelf_read(const struct shelf *shelf, const struct array *array, uint64_t offset_bytes,
                       void *to, size_t size_bytes, struct error *error)
{
    const struct input *input = &shelf->inputs[array->file];
    if (input_read(input, array->offset_bytes + offset_bytes, to, size_bytes, error))
        return error->status;
    return input_check_unchanged(input, error);
}

static const char *scratch_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/var/tmp";
}

static enum status refuse_scratch(struct error *error)
{
    return failure(error, STATUS_STORAGE, "cannot write a temporary file in %s: %s; set TMPDIR",
                   scratch_folder(), strerror(errno));
}

enum status shelf_add_scratch(struct shelf *shelf, uint64_t size_bytes, struct error *error)
{
    const int fd = size_bytes <= MEMORY_SCRATCH_BYTES
                       ? memfd_create("gemmctl-scratch", MFD_CLOEXEC)
                       : open(scratch_folder(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    return fd < 0 ? refuse_scratch(error) : keep(shelf, (struct input){.fd = fd}, error);
}

enum status shelf_write(struct shelf *shelf, const void *data, size_t size_bytes,
                        struct error *error)
{
    struct input *scratch = &shelf->inputs[shelf->locator.count - 1];
    scratch->size_bytes += size_bytes;
    return descriptor_write(scratch->fd, data, size_bytes) ? STATUS_OK : refuse_scratch(error);
}
