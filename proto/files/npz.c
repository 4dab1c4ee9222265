/* A checkpoint's memory is mapped once, so the members are gone through twice: for their headers,
 * and then for their data, which is unpacked straight into its place. */
#include "proto/files/npz.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>
#include <zip.h>

#include "proto/files/npy.h"

#define SUFFIX ".npy"

enum {
    /* The most that deflate shrinks anything by. It bounds the memory that a file can ask for. */
    LIMIT_RATIO = 1032
};

struct archive {
    zip_t *zip;
    const char *only;
    enum element raw_type;
    uint64_t limit_bytes;
    struct checkpoint *checkpoint;
};

struct member {
    char name[LIMIT_TENSOR_NAME_BYTES + 1];
    struct npy_stream stream;
    struct npy_header header;
};

typedef enum status member_function(const struct archive *archive, struct member *member,
                                    struct error *error);

static enum status zip_failure(zip_error_t *cause, struct error *error)
{
    if (zip_error_code_zip(cause) == ZIP_ER_MEMORY)
        return failure(error, STATUS_NO_MEMORY, "no memory to unpack it");
    return failure(error, STATUS_INVALID, "cannot unpack it: %s", zip_error_strerror(cause));
}

static enum status read_member(const struct npy_stream *stream, void *data, size_t size_bytes,
                               struct error *error)
{
    enum {
        STEP_BYTES = 1 << 30 /* zlib counts in 32 bits. */
    };
    for (size_t done = 0; done < size_bytes;) {
        const size_t step = size_bytes - done < STEP_BYTES ? size_bytes - done : STEP_BYTES;
        const zip_int64_t count = zip_fread(stream->source, (char *)data + done, step);
        if (count < 0)
            return zip_failure(zip_file_get_error(stream->source), error);
        if (count == 0)
            return failure(error, STATUS_INVALID, "it is cut short");
        done += (size_t)count;
    }
    return STATUS_OK;
}

static enum status list_member(const struct archive *archive, struct member *member,
                               struct error *error)
{
    if (checkpoint_add(archive->checkpoint, member->name, strlen(member->name),
                       &member->header.shape, error))
        return error->status;
    if (archive->checkpoint->size_bytes > archive->limit_bytes)
        return failure(error, STATUS_INVALID, "it claims more bytes than the archive can hold");
    return STATUS_OK;
}

static enum status fill_member(const struct archive *archive, struct member *member,
                               struct error *error)
{
    const struct array *array = checkpoint_find(archive->checkpoint, member->name);
    if (!array || array->size_bytes != member->header.data_bytes)
        return failure(error, STATUS_STORAGE, "the file changed while it was read");
    if (npy_read_data(&member->stream, &member->header,
                      archive->checkpoint->data + array->offset_bytes, error))
        return error->status;

    /* libzip compares the checksum when a read meets the end. */
    const zip_int64_t more = zip_fread(member->stream.source, &(char){0}, 1);
    if (more < 0)
        return zip_failure(zip_file_get_error(member->stream.source), error);
    return more ? failure(error, STATUS_INVALID, "it is longer than it claims") : STATUS_OK;
}

static enum status visit_member(const struct archive *archive, const zip_stat_t *entry,
                                member_function *visit, struct error *error)
{
    struct member member = {.stream = {.read = read_member, .size_bytes = entry->size}};
    const size_t whole = strlen(entry->name), suffix = strlen(SUFFIX);
    const bool suffixed = whole >= suffix && strcmp(entry->name + whole - suffix, SUFFIX) == 0;
    const size_t length = whole - (suffixed ? suffix : 0);
    const bool is_folder = whole > 0 && entry->name[whole - 1] == '/';
    if (is_folder || (archive->only && (strlen(archive->only) != length ||
                                        strncmp(archive->only, entry->name, length) != 0)))
        return STATUS_OK;
    if (length >= sizeof member.name)
        return failure(error, STATUS_INVALID, "a name has at most %d bytes",
                       LIMIT_TENSOR_NAME_BYTES);
    memcpy(member.name, entry->name, length);

    if (!(member.stream.source = zip_fopen_index(archive->zip, entry->index, 0)))
        return zip_failure(zip_get_error(archive->zip), error);
    enum status status = npy_read_header(&member.stream, archive->raw_type, &member.header, error);
    if (!status)
        status = visit(archive, &member, error);
    else if (!suffixed)
        status = failure(error, STATUS_UNSUPPORTED,
                         "not a .npy file, so this archive is not .npz but another kind, as "
                         "PyTorch's .pt and .xlsx are; save .npz or safetensors");
    zip_fclose(member.stream.source);
    return status;
}

static enum status visit_all(const struct archive *archive, member_function *visit,
                             struct error *error)
{
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive->zip, 0); i++) {
        zip_stat_t entry;
        if (zip_stat_index(archive->zip, (zip_uint64_t)i, 0, &entry) != 0)
            return zip_failure(zip_get_error(archive->zip), error);
        if (visit_member(archive, &entry, visit, error))
            return input_blame(entry.name, error);
    }
    return STATUS_OK;
}

static enum status open_zip(const struct input *input, zip_t **zip, struct error *error)
{
    int code;
    const int fd = fcntl(input->fd, F_DUPFD_CLOEXEC, 0); /* libzip closes it if it succeeds. */
    if (fd < 0)
        return failure(error, STATUS_STORAGE, "cannot read: %s", strerror(errno));
    if ((*zip = zip_fdopen(fd, 0, &code)))
        return STATUS_OK;
    close(fd);
    if (code == ZIP_ER_NOZIP)
        return failure(error, STATUS_INVALID, "it starts as a .npz does, but is cut short");
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    const enum status status = zip_failure(&cause, error);
    zip_error_fini(&cause);
    return status;
}

enum status npz_read(const struct input *input, const char *only, enum element raw_type,
                     struct checkpoint *checkpoint, struct error *error)
{
    struct archive archive = {NULL, only, raw_type, input->size_bytes * LIMIT_RATIO, checkpoint};
    if (open_zip(input, &archive.zip, error))
        return error->status;
    const bool failed = visit_all(&archive, list_member, error) ||
                        checkpoint_finish(checkpoint, error) || checkpoint_map(checkpoint, error) ||
                        visit_all(&archive, fill_member, error);
    zip_discard(archive.zip);
    return failed ? error->status : STATUS_OK;
}
