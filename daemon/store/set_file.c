#include "daemon/store/set_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void set_file_count_surplus(struct set_file *file, uint64_t size_bytes)
{
    file->store->surplus_bytes += size_bytes - file->surplus_bytes;
    file->surplus_bytes = size_bytes;
}

void set_file_discard(struct set_file *draft)
{
    if (!draft->output)
        return;
    file_set_alias(&draft->file, NULL);
    output_discard(draft->output);
    free(draft->output);
    draft->output = NULL;
    set_file_count_surplus(draft, 0);
    directory_settle(draft->store, &draft->reserved_bytes, 0, 0);
}

static void destroy(struct source *source)
{
    set_file_discard(set_file_of(source));
    set_file_count_surplus(set_file_of(source), 0);
    file_destroy(source);
}

struct set_file *set_file_create(struct store *store, const char *path, int fd,
                                 struct content *content)
{
    static const struct source_ops ops = {file_read, file_blame, destroy};
    struct set_file *file = file_create(&ops, path, sizeof *file);
    struct stat info = {0};
    if (!file)
        return NULL;
    fstat(fd, &info);
    file->store = store;
    file->inode = info.st_ino;
    content_own(content, &file->file.source);
    return file;
}

struct set_file *set_file_draft(struct store *store, const char *path, struct content *content,
                                struct error *error)
{
    struct output output;
    if (output_open(&output, path, 0600, error))
        return NULL;
    char *alias = strdup(output.unfinished);
    struct set_file *draft = alias ? set_file_create(store, path, output.fd, content) : NULL;
    if (!draft || !(draft->output = malloc(sizeof output))) {
        output_discard(&output);
        free(alias);
        error_format(error, STATUS_NO_MEMORY, "no memory for a set's file");
        return NULL;
    }
    close(output.fd); /* An upload may take long, and there may be many. */
    output.fd = -1;
    *draft->output = output;
    file_set_alias(&draft->file, alias);
    return draft;
}

enum status set_file_seal(struct set_file *draft, struct label *label, struct content *content,
                          struct error *error)
{
    const uint64_t end_bytes = draft->header_bytes + content->size_bytes;
    struct safetensors_header header;
    draft->annex = (struct annex){end_bytes, end_bytes};
    if (label_digest(label, content, error) ||
        label_write(label, &content->index, draft->header_bytes, &header, error))
        return error->status;
    const enum status status = file_write(&draft->file, 0, header.bytes, header.size_bytes, error);
    free(header.bytes);
    return status ? status : file_cut(&draft->file, end_bytes, error);
}

enum status set_file_commit(struct set_file *draft, bool *changed, struct error *error)
{
    draft->output->fd = file_open(&draft->file, O_WRONLY);
    const enum status status = output_commit(draft->output, true, error);
    *changed = draft->output->is_placed;
    return status;
}

/* A full disk may have no room even for a name, and some file systems give a file only one. */
void set_file_retire(struct set_file *file)
{
    char number[24], path[PATH_MAX];
    set_file_count_surplus(file, file->annex.end_bytes);
    snprintf(number, sizeof number, "%" PRIu64, ++file->store->retired_count);
    char *alias = strdup(directory_path(file->store, "retired/", number, path));
    if (alias && linkat(AT_FDCWD, file->file.path, AT_FDCWD, alias, AT_SYMLINK_FOLLOW) == 0) {
        file_set_alias(&file->file, alias);
        return;
    }
    free(alias);
    const int fd = file_open(&file->file, O_RDONLY);
    if (fd >= 0) {
        file_keep_open(&file->file, fd);
        close(fd);
    }
}

void set_file_reinstate(struct set_file *file)
{
    set_file_count_surplus(file, 0);
    file_set_alias(&file->file, NULL);
}

/* One digit changes, so that release 0.1 leaves the file alone and does not take it for damaged. */
static enum status turn_format_2(struct set_file *file, struct error *error)
{
    char start[sizeof LABEL_START] = "";
    const uint64_t offset_bytes = sizeof(uint64_t);
    if (file_read(&file->file.source, offset_bytes, start, strlen(LABEL_START), error))
        return error->status;
    if (strcmp(start, LABEL_START) != 0)
        return failure(error, STATUS_STORAGE, "another program has rewritten its file's header");
    if (file_write(&file->file, offset_bytes + strlen(LABEL_START), "2", 1, error) ||
        file_sync(&file->file, error))
        return error->status;
    file->is_format_2 = true;
    return STATUS_OK;
}

enum status set_file_append(struct set_file *file, struct content *rows, bool *changed,
                            struct error *error)
{
    struct stat info;
    if (stat(file->file.path, &info) != 0 || info.st_ino != file->inode ||
        (uint64_t)info.st_size < file->annex.end_bytes)
        return failure(error, STATUS_STORAGE, "its file has been removed, replaced or cut short");
    if (!file->is_format_2 && turn_format_2(file, error))
        return error->status;
    return annex_append(&file->annex, &file->file, rows, changed, error);
}
