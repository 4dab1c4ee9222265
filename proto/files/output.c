#include "proto/files/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    PIECE_BYTES = 2 << 20
};

static enum status give_up(struct output *output, int cause, struct error *error)
{
    output_discard(output);
    return failure(error, STATUS_STORAGE, "cannot write: %s", strerror(cause));
}

static const char *folder_of(const char *path, char buffer[PATH_MAX])
{
    snprintf(buffer, PATH_MAX, "%s", path);
    return dirname(buffer);
}

static bool create_unfinished(struct output *output, mode_t mode)
{
    char folder[PATH_MAX], name[PATH_MAX];
    uint64_t tag;
    if (getrandom(&tag, sizeof tag, 0) != sizeof tag)
        return false;
    if (snprintf(name, sizeof name, "%s/" OUTPUT_UNFINISHED "%016" PRIx64,
                 folder_of(output->path, folder), tag) >= PATH_MAX) {
        errno = ENAMETOOLONG;
        return false;
    }
    memcpy(output->unfinished, name, sizeof name);
    output->fd = open(name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
    return output->fd >= 0;
}

enum status output_open(struct output *output, const char *path, mode_t mode, struct error *error)
{
    *output = (struct output){.fd = -1};
    struct stat old;
    const bool exists = stat(path, &old) == 0;
    if (exists && !S_ISREG(old.st_mode)) {
        output->fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
        return output->fd < 0 ? give_up(output, errno, error) : STATUS_OK;
    }
    if (!realpath(path, output->path) && snprintf(output->path, PATH_MAX, "%s", path) >= PATH_MAX)
        return give_up(output, ENAMETOOLONG, error);
    if (!create_unfinished(output, exists ? 0600 : mode))
        return give_up(output, errno, error);
    if (exists)
        fchmod(output->fd, old.st_mode & 0777); /* Some file systems have no modes. */
    return STATUS_OK;
}

bool descriptor_write(int fd, const void *data, size_t size_bytes)
{
    for (size_t done = 0; done < size_bytes;) {
        const ssize_t count =
            TEMP_FAILURE_RETRY(write(fd, (const char *)data + done, size_bytes - done));
        if (count < 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

/* Waits for the pieces that are on their way, and starts the next. It takes an error that fsync
 * would otherwise have reported, so that must be kept. */
static bool pace(int fd)
{
    return sync_file_range(fd, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE) == 0 ||
           errno == ENOSYS;
}

void output_write(struct output *output, const void *data, size_t size_bytes)
{
    for (size_t done = 0, count; done < size_bytes && !output->write_errno; done += count) {
        count = MIN(size_bytes - done, PIECE_BYTES - output->written_bytes % PIECE_BYTES);
        output->written_bytes += count;
        const bool is_due = output->is_paced && output->written_bytes % PIECE_BYTES == 0;
        if (!descriptor_write(output->fd, (const char *)data + done, count) ||
            (is_due && !pace(output->fd)))
            output->write_errno = errno;
    }
}

/* A second name keeps the old file until the new one's entry is known to be on the disk. */
static enum status place_durably(struct output *output, struct error *error)
{
    char kept[PATH_MAX + 8];
    snprintf(kept, sizeof kept, "%s.old", output->unfinished);
    const bool is_new = link(output->path, kept) != 0 && errno == ENOENT;
    enum status status;
    if (rename(output->unfinished, output->path) != 0)
        status = give_up(output, errno, error);
    else if ((status = folder_sync_entry(output->path, error)))
        output->is_placed = (is_new ? unlink(output->path) : rename(kept, output->path)) != 0;
    else
        output->is_placed = true;
    output->unfinished[0] = '\0';
    unlink(kept);
    return status;
}

enum status output_commit(struct output *output, bool durable, struct error *error)
{
    if (output->write_errno)
        return give_up(output, output->write_errno, error);
    if (durable && fsync(output->fd) != 0)
        return give_up(output, errno, error);
    const int fd = output->fd;
    output->fd = -1;
    /* A network file system may tell of a full disk only on closing. */
    if (close(fd) != 0)
        return give_up(output, errno, error);
    if (durable && output->unfinished[0])
        return place_durably(output, error);
    if (output->unfinished[0] && rename(output->unfinished, output->path) != 0)
        return give_up(output, errno, error);
    output->unfinished[0] = '\0';
    output->is_placed = true;
    return STATUS_OK;
}

void output_discard(struct output *output)
{
    if (output->fd >= 0)
        close(output->fd);
    if (output->unfinished[0])
        unlink(output->unfinished);
    output->fd = -1;
    output->unfinished[0] = '\0';
}

enum status folder_sync_entry(const char *path, struct error *error)
{
    char folder[PATH_MAX];
    const int fd = open(folder_of(path, folder), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    const int cause = fd >= 0 && fsync(fd) == 0 ? 0 : errno;
    if (fd >= 0)
        close(fd);
    if (cause)
        return failure(error, STATUS_STORAGE, "cannot sync its folder: %s", strerror(cause));
    return STATUS_OK;
}
