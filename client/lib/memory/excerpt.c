#include "client/lib/memory/excerpt.h"

#include <errno.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/host.h"

static enum status refuse(const struct excerpt *excerpt, enum status status, const char *reason,
                          struct error *error)
{
    if (!*excerpt->name)
        return failure(error, status, "cannot read the array's file: %s", reason);
    return failure(error, status, "cannot read the file of '%s': %s", excerpt->name, reason);
}

static enum status refuse_change(const struct excerpt *excerpt, struct error *error)
{
    return refuse(excerpt, STATUS_STORAGE, "it has changed since it was opened", error);
}

enum status excerpt_init(struct excerpt *excerpt, const char *name, const gemmd_file *file,
                         uint64_t offset_bytes, uint64_t size_bytes, struct error *error)
{
    struct stat info;
    *excerpt = (struct excerpt){name, file->fd, file->changed_ns, offset_bytes};
    if (fstat(excerpt->fd, &info) != 0)
        return refuse(excerpt, STATUS_INVALID, strerror(errno), error);
    if (!S_ISREG(info.st_mode))
        return refuse(excerpt, STATUS_INVALID, "it is not a regular file", error);
    if (file->changed_ns && file->changed_ns != host_changed_ns(&info))
        return refuse_change(excerpt, error);
    excerpt->changed_ns = host_changed_ns(&info);

    const uint64_t file_bytes = (uint64_t)info.st_size;
    if (offset_bytes <= file_bytes && size_bytes <= file_bytes - offset_bytes)
        return STATUS_OK;
    error_format(error, STATUS_INVALID,
                 "it has %" PRIu64 " bytes, but the array takes %" PRIu64 " from %" PRIu64 " on",
                 file_bytes, size_bytes, offset_bytes);
    return refuse(excerpt, STATUS_INVALID, error->message, error);
}

/* A write moves the file's time before it moves any byte, so a look after the read is enough. */
enum status excerpt_read(const struct excerpt *excerpt, uint64_t offset_bytes, uint8_t *to,
                         uint64_t size_bytes, struct error *error)
{
    const uint64_t start_bytes = excerpt->offset_bytes + offset_bytes;
    for (uint64_t done = 0; done < size_bytes;) {
        const ssize_t count = TEMP_FAILURE_RETRY(
            pread(excerpt->fd, to + done, size_bytes - done, (off_t)(start_bytes + done)));
        if (count < 0)
            return refuse(excerpt, STATUS_STORAGE, strerror(errno), error);
        if (count == 0)
            return refuse_change(excerpt, error);
        done += (uint64_t)count;
    }
    struct stat info;
    if (fstat(excerpt->fd, &info) != 0)
        return refuse(excerpt, STATUS_STORAGE, strerror(errno), error);
    return host_changed_ns(&info) == excerpt->changed_ns ? STATUS_OK
                                                         : refuse_change(excerpt, error);
}
