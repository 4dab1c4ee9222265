#include "proto/files/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/host.h"
#include "proto/base/name.h"
#include "proto/files/output.h"

static enum status system_failure(struct error *error)
{
    if (errno == ENOENT)
        return failure(error, STATUS_NOT_FOUND, "no such file");
    return failure(error, STATUS_STORAGE, "cannot read: %s", strerror(errno));
}

static enum status drain_pipe(struct input *input, struct error *error)
{
    const int pipe_fd = input->fd;
    char buffer[64 << 10];
    ssize_t count = -1;
    input->fd = memfd_create("gemmd-input", MFD_CLOEXEC);
    while (input->fd >= 0 &&
           (count = TEMP_FAILURE_RETRY(read(pipe_fd, buffer, sizeof buffer))) > 0 &&
           descriptor_write(input->fd, buffer, (size_t)count))
        input->size_bytes += (uint64_t)count;
    const enum status status = count == 0 ? STATUS_OK : system_failure(error);
    close(pipe_fd);
    return status;
}

static enum status measure(struct input *input, struct error *error)
{
    struct stat info;
    if (fstat(input->fd, &info) != 0)
        return system_failure(error);
    if (S_ISFIFO(info.st_mode))
        return drain_pipe(input, error);
    if (!S_ISREG(info.st_mode))
        return failure(error, STATUS_INVALID, "this is a %s, not a file",
                       S_ISDIR(info.st_mode) ? "folder" : "device");
    input->size_bytes = (uint64_t)info.st_size;
    input->changed_ns = host_changed_ns(&info);
    return STATUS_OK;
}

enum status input_open(struct input *input, const char *path, struct error *error)
{
    *input = (struct input){.fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY)};
    if (input->fd < 0)
        return system_failure(error);
    const enum status status = measure(input, error);
    if (status)
        input_close(input);
    return status;
}

void input_close(struct input *input)
{
    if (input->fd >= 0)
        close(input->fd);
    input->fd = -1;
}

static enum status check_range(const struct input *input, uint64_t offset_bytes, size_t size_bytes,
                               struct error *error)
{
    if (offset_bytes <= input->size_bytes && size_bytes <= input->size_bytes - offset_bytes)
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "the file is cut short: it has %" PRIu64 " bytes, and needs at least %" PRIu64,
                   input->size_bytes, offset_bytes + size_bytes);
}

enum status input_read(const struct input *input, uint64_t offset_bytes, void *data,
                       size_t size_bytes, struct error *error)
{
    if (check_range(input, offset_bytes, size_bytes, error))
        return STATUS_INVALID;
    for (size_t done = 0; done < size_bytes;) {
        const ssize_t count = TEMP_FAILURE_RETRY(
            pread(input->fd, (char *)data + done, size_bytes - done, (off_t)(offset_bytes + done)));
        if (count < 0)
            return system_failure(error);
        if (count == 0)
            return failure(error, STATUS_STORAGE, "the file shrank while it was read");
        done += (size_t)count;
    }
    return STATUS_OK;
}

enum status input_read_text(const struct input *input, uint64_t offset_bytes, size_t size_bytes,
                            char **text, struct error *error)
{
    if (check_range(input, offset_bytes, size_bytes, error))
        return STATUS_INVALID;
    char *data = calloc(size_bytes + 1, 1);
    if (!data)
        return failure(error, STATUS_NO_MEMORY, "no memory for %zu bytes of text", size_bytes);
    const enum status status = input_read(input, offset_bytes, data, size_bytes, error);
    if (status)
        free(data);
    else
        *text = data;
    return status;
}

enum status input_check_unchanged(const struct input *input, struct error *error)
{
    struct stat info;
    if (fstat(input->fd, &info) != 0)
        return system_failure(error);
    if (input->changed_ns && input->changed_ns != host_changed_ns(&info))
        return failure(error, STATUS_STORAGE, "the file has changed since it was opened");
    return STATUS_OK;
}

const char *input_quotable(const char *text)
{
    struct error ignored;
    return name_check_tensor(text, strlen(text), &ignored) ? "(not printable)" : text;
}

enum status input_blame(const char *path, struct error *error)
{
    /* A long path gives way to the cause. Its end says the most. */
    enum {
        SHOWN_BYTES = 140
    };
    const size_t length = strlen(path);
    const char *shown = path + (length > SHOWN_BYTES ? length - SHOWN_BYTES : 0);
    while (shown != path && (*shown & 0xc0) == 0x80)
        shown++;
    return failure(error, error->status, "%s%s: %s", shown == path ? "" : "...",
                   input_quotable(shown), error->message);
}

void input_warn(warning_function *warn, const char *path, const char *format, ...)
{
    if (!warn)
        return;
    struct error warning = {0};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.message, sizeof warning.message, format, arguments);
    va_end(arguments);
    input_blame(path, &warning);
    warn(warning.message);
}

enum status input_join(const char *folder, const char *name, char path[PATH_MAX],
                       struct error *error)
{
    if (name[0] == '/' || strncmp(name, "../", 3) == 0 || strstr(name, "/../"))
        return failure(error, STATUS_INVALID,
                       "it must lie in the folder of the file that names it");
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        return failure(error, STATUS_INVALID, "the path is too long");
    return STATUS_OK;
}
