/* The store as the core's keeper. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "daemon/store/digests.h"
#include "daemon/store/set_file.h"
#include "daemon/store/store.h"

static struct label label_of(const struct deed *deed)
{
    return (struct label){.name = *deed->name, .published = deed->published};
}

static enum status explain(const struct deed *deed, const char *done, const char *not_done,
                           struct error *error)
{
    return failure(error, error->status, "the set '%s' %s: %s", deed->name->set,
                   deed->changed ? done : not_done, error->message);
}

/* The quota is looked at now, so that a put which cannot fit is not uploaded first. */
static enum status reserve_draft(struct set_file *draft, const struct deed *deed, bool appends,
                                 struct error *error)
{
    const struct label label = label_of(deed);
    const struct checkpoint *index = &deed->given->index;
    if (label_measure(&label, index, &draft->header_bytes, error))
        return error->status;
    const uint64_t new_bytes = draft->header_bytes + index->size_bytes;
    const uint64_t old_bytes = appends ? 0 : directory_file_bytes(draft->file.path);
    if (directory_reserve(draft->store, &draft->reserved_bytes, old_bytes, new_bytes, error))
        return error->status;
    set_file_count_surplus(draft, new_bytes - draft->reserved_bytes);
    return STATUS_OK;
}

/* NULL after a failure. */
static struct set_file *create_draft(struct store *store, const struct deed *deed, bool appends,
                                     struct error *error)
{
    char path[PATH_MAX];
    if (directory_check_place(directory_set_path(store, deed->name, path), true, error) ||
        directory_check_surplus(store, error))
        return NULL;
    struct set_file *draft = set_file_draft(store, path, deed->given, error);
    if (!draft || !reserve_draft(draft, deed, appends, error))
        return draft;
    set_file_discard(draft);
    return NULL;
}

static enum status open_draft(void *store, const struct deed *deed, bool appends,
                              struct draft *draft, struct error *error)
{
    struct set_file *file = create_draft(store, deed, appends, error);
    if (!file)
        return explain(deed, NULL, "was not saved", error);
    *draft = (struct draft){&file->file.source, file->header_bytes};
    return STATUS_OK;
}

static enum status write_draft(struct source *source, uint64_t offset_bytes, const void *data,
                               uint64_t size_bytes, struct error *error)
{
    if (!file_write(&set_file_of(source)->file, offset_bytes, data, size_bytes, error))
        return STATUS_OK;
    set_file_discard(set_file_of(source));
    return failure(error, error->status, "the set was not saved: %s", error->message);
}

static enum status move_to_draft(struct store *store, struct deed *deed, struct error *error)
{
    struct content *content = deed->given;
    const char *data = content->sources->data;
    struct set_file *draft = create_draft(store, deed, false, error);
    if (!draft || file_write(&draft->file, draft->header_bytes, data, content->size_bytes, error))
        return error->status;
    sources_destroy(&content->sources->next);
    return content_place(content, &content->sources, draft->header_bytes, error);
}

static enum status replace_file(struct store *store, struct deed *deed, struct error *error)
{
    struct set_file *draft = set_file_of(deed->given->sources);
    struct label label = label_of(deed);
    char path[PATH_MAX];
    const uint64_t old_bytes = directory_file_bytes(draft->file.path);
    /* A file of a set that is not present is one that could not be read, or that came later. */
    if (directory_check_place(draft->file.path, deed->present != NULL, error) ||
        set_file_seal(draft, &label, deed->given, error) ||
        directory_reserve(store, &draft->reserved_bytes, old_bytes, draft->annex.end_bytes, error))
        return error->status;
    if (deed->present)
        set_file_retire(set_file_of(deed->present->sources));
    const enum status status = set_file_commit(draft, &deed->changed, error);
    if (deed->changed)
        digest_save(directory_digest_path(store, deed->name, path), label_stamp(&label),
                    deed->given);
    else if (deed->present)
        set_file_reinstate(set_file_of(deed->present->sources));
    /* From the disk itself, which is right even after a late failure. */
    directory_settle(store, &draft->reserved_bytes, old_bytes,
                     directory_file_bytes(draft->file.path));
    return status;
}

static enum status save_set(void *store, struct deed *deed, struct error *error)
{
    const bool failed = (!content_is_filed(deed->given) && move_to_draft(store, deed, error)) ||
                        replace_file(store, deed, error);
    if (content_is_filed(deed->given))
        set_file_discard(set_file_of(deed->given->sources));
    return failed ? explain(deed, "was replaced, but may not outlast a power cut", "was not saved",
                            error)
                  : STATUS_OK;
}

static enum status append_rows(void *store, struct deed *deed, struct error *error)
{
    struct set_file *file = set_file_of(deed->present->sources);
    const uint64_t old_bytes = file->annex.end_bytes;
    uint64_t reserved_bytes = 0;
    if (content_is_filed(deed->given))
        directory_settle(store, &set_file_of(deed->given->sources)->reserved_bytes, 0, 0);
    const bool failed =
        directory_reserve(store, &reserved_bytes, 0,
                          annex_end_with(&file->annex, &deed->given->index) - old_bytes, error) ||
        set_file_append(file, deed->given, &deed->changed, error);
    directory_settle(store, &reserved_bytes, old_bytes, file->annex.end_bytes);
    return failed ? explain(deed, "has the rows, but they may not outlast a power cut",
                            "was not appended to", error)
                  : STATUS_OK;
}

/* The file only changes its name until the folder has been synced, so that it can come back. */
static enum status remove_file(const struct store *store, const char *path, bool *changed,
                               struct error *error)
{
    char file_name[NAME_MAX + 1], kept[PATH_MAX];
    snprintf(file_name, sizeof file_name, OUTPUT_UNFINISHED "%.200s.old", strrchr(path, '/') + 1);
    const bool is_kept = rename(path, directory_path(store, "sets/", file_name, kept)) == 0;
    /* A full disk may have no room even for a name. */
    if (!is_kept && unlink(path) != 0 && errno != ENOENT)
        return failure(error, STATUS_STORAGE, "cannot remove its file: %s", strerror(errno));
    const enum status status = folder_sync_entry(path, error);
    *changed = !status || !is_kept || rename(kept, path) != 0;
    unlink(kept);
    return status;
}

static enum status remove_set(void *store, struct deed *deed, struct error *error)
{
    struct set_file *file = set_file_of(deed->present->sources);
    const char *path = file->file.path;
    const uint64_t old_bytes = directory_file_bytes(path);
    char digest_path[PATH_MAX];
    set_file_retire(file);
    const enum status status = remove_file(store, path, &deed->changed, error);
    if (deed->changed)
        unlink(directory_digest_path(store, deed->name, digest_path));
    else
        set_file_reinstate(file);
    directory_settle(store, &(uint64_t){0}, old_bytes, directory_file_bytes(path));
    return status ? explain(deed, "was removed, but a power cut may bring it back",
                            "was not removed", error)
                  : STATUS_OK;
}

struct keeper store_keeper(struct store *store)
{
    return (struct keeper){store, open_draft, write_draft, save_set, append_rows, remove_set};
}
