#include "daemon/store/opening.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/store/digests.h"

static enum status find_digest(const struct store *store, const struct label *label,
                               struct content *content, struct error *error)
{
    char path[PATH_MAX];
    struct label found = *label;
    directory_digest_path(store, &label->name, path);
    if (digest_recall(path, label_stamp(label), content))
        return STATUS_OK;
    if (label_digest(&found, content, error))
        return error->status;
    if (strcmp(found.checksum, label->checksum) != 0)
        return failure(error, STATUS_INVALID, "the set '%s/%s' does not match its checksum",
                       label->name.tenant, label->name.set);
    digest_save(path, label_stamp(label), content);
    return STATUS_OK;
}

static enum status read_content(struct set_file *file, struct safetensors *header,
                                const struct label *label, struct content *content,
                                struct error *error)
{
    const struct input input = header->input;
    if (safetensors_locate(header, 0, &content->index, error))
        return error->status;
    const uint64_t end_bytes = header->data_offset_bytes + content->index.size_bytes;
    file->annex = (struct annex){end_bytes, end_bytes};
    if ((file->is_format_2 = label->has_annex))
        header->input.size_bytes = MIN(input.size_bytes, end_bytes);
    if (safetensors_check(header, error) || checkpoint_finish(&content->index, error) ||
        content_place(content, &content->sources, 0, error) ||
        find_digest(file->store, label, content, error) ||
        (label->has_annex && annex_replay(&file->annex, &file->file, &input, content, error)))
        return error->status;
    if (input.size_bytes > file->annex.end_bytes)
        file_cut(&file->file, file->annex.end_bytes, &(struct error){0});
    return STATUS_OK;
}

enum status opening_read(struct store *store, const char *path, struct label *label,
                         struct content **content, struct error *error)
{
    struct input input;
    struct safetensors header;
    struct set_file *file;
    *content = NULL;
    if (input_open(&input, path, error))
        return error->status;
    enum status status = STATUS_OK;
    if (safetensors_open(&header, &input, error) || label_read(&header, label, error))
        status = error->status;
    else if (!(*content = content_create(&(struct checkpoint){0})) ||
             !(file = set_file_create(store, path, input.fd, *content)))
        status = failure(error, STATUS_NO_MEMORY, "no memory for a set's file");
    /* In a format that we know, an unknown type is damage. */
    else if ((status = read_content(file, &header, label, *content, error)) == STATUS_UNSUPPORTED)
        status = error->status = STATUS_INVALID;
    safetensors_fini(&header);
    input_close(&input);
    return status;
}
