#include "daemon/store/file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "daemon/system/log.h"
#include "proto/base/list.h"
#include "proto/files/output.h"

static _Atomic uint64_t allowed_count, open_count;

void files_allow_open(uint64_t count)
{
    allowed_count = count;
}

void *file_create(const struct source_ops *ops, const char *path, size_t size_bytes)
{
    struct file *file = calloc(1, size_bytes + strlen(path) + 1);
    if (file)
        *file = (struct file){.source.ops = ops,
                              .path = memcpy((char *)file + size_bytes, path, strlen(path) + 1),
                              .mutex = PTHREAD_MUTEX_INITIALIZER,
                              .fd = -1};
    return file;
}

void file_destroy(struct source *source)
{
    struct file *file = container_of(source, struct file, source);
    file_set_alias(file, NULL);
    if (file->fd >= 0) {
        close(file->fd);
        open_count--;
    }
    free(file);
}

void file_keep_open(struct file *file, int fd)
{
    pthread_mutex_lock(&file->mutex);
    if (++open_count > allowed_count || file->fd >= 0 ||
        (file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
        open_count--;
    pthread_mutex_unlock(&file->mutex);
}

void file_set_alias(struct file *file, char *alias)
{
    pthread_mutex_lock(&file->mutex);
    char *last = file->alias;
    file->alias = alias;
    pthread_mutex_unlock(&file->mutex);
    if (last)
        unlink(last);
    free(last);
}

/* A pipe that has taken the file's place must not keep the worker. */
int file_open(struct file *file, int flags)
{
    pthread_mutex_lock(&file->mutex);
    const int fd = file->fd >= 0 && flags == O_RDONLY
                       ? fcntl(file->fd, F_DUPFD_CLOEXEC, 0)
                       : open(file->alias ? file->alias : file->path,
                              flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    pthread_mutex_unlock(&file->mutex);
    return fd;
}

/* Closes the descriptor of a use that has failed with errno, unless it `is_done`. */
static enum status end_use(int fd, bool is_done, const char *verb, struct error *error)
{
    int cause = is_done ? 0 : errno;
    if (fd >= 0 && close(fd) != 0 && is_done)
        cause = errno;
    return cause ? failure(error, STATUS_STORAGE, "cannot %s its file: %s", verb, strerror(cause))
                 : STATUS_OK;
}

enum status file_read(struct source *source, uint64_t offset_bytes, void *to, uint64_t size_bytes,
                      struct error *error)
{
    const int fd = file_open(container_of(source, struct file, source), O_RDONLY);
    uint64_t done = 0;
    ssize_t count = fd < 0 ? -1 : 1;
    while (done < size_bytes && count > 0 &&
           (count = TEMP_FAILURE_RETRY(
                pread(fd, (char *)to + done, size_bytes - done, (off_t)(offset_bytes + done)))) > 0)
        done += (uint64_t)count;
    if (end_use(fd, count >= 0, "read", error))
        return STATUS_STORAGE;
    return count ? STATUS_OK : failure(error, STATUS_STORAGE, "its file has been cut short");
}

void file_blame(struct source *source, const struct error *cause)
{
    struct file *file = container_of(source, struct file, source);
    if (!atomic_exchange(&file->is_blamed, true))
        log_error("a set cannot be read from %s: %s", file->path, cause->message);
}

enum status file_write(struct file *file, uint64_t offset_bytes, const void *data,
                       uint64_t size_bytes, struct error *error)
{
    struct output output = {
        .fd = file_open(file, O_WRONLY), .is_paced = true, .written_bytes = offset_bytes};
    if (output.fd < 0 || lseek(output.fd, (off_t)offset_bytes, SEEK_SET) < 0)
        return end_use(output.fd, false, "write", error);
    output_write(&output, data, size_bytes);
    errno = output.write_errno;
    return end_use(output.fd, !output.write_errno, "write", error);
}

enum status file_sync(struct file *file, struct error *error)
{
    const int fd = file_open(file, O_WRONLY);
    return end_use(fd, fd >= 0 && fdatasync(fd) == 0, "sync", error);
}

enum status file_cut(struct file *file, uint64_t size_bytes, struct error *error)
{
    const int fd = file_open(file, O_WRONLY);
    return end_use(fd, fd >= 0 && ftruncate(fd, (off_t)size_bytes) == 0, "write", error);
}
