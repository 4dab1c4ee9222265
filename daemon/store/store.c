#include "daemon/store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/set_file.h"

enum {
    ROOT_BYTES = PATH_MAX - 2 * NAME_MAX, /* So that every path below it fits. */
    REPORT_BYTES = 2 * PATH_MAX,
};

struct store {
    char root[ROOT_BYTES];
    int lock_fd;
    _Atomic uint64_t quota_bytes;
    uint64_t used_bytes;
    json_t *unread; /* Its keys name the files that store_load had to leave in sets/. */
};

static const char *path_of(const struct store *store, const char *folder, const char *file_name,
                           char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%.16s%.255s", store->root, folder, file_name);
    return path;
}

static uint64_t file_bytes(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
}

static enum status make_folder(const char *path, struct error *error)
{
    if (mkdir(path, 0700) == 0)
        return folder_sync_entry(path, error);
    if (errno != EEXIST)
        return failure(error, STATUS_STORAGE, "cannot create it: %s", strerror(errno));
    return STATUS_OK;
}

static enum status claim(struct store *store, struct error *error)
{
    char path[PATH_MAX];
    if (make_folder(store->root, error))
        return STATUS_STORAGE;
    store->lock_fd = open(path_of(store, "", "lock", path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock_fd < 0 || flock(store->lock_fd, LOCK_EX | LOCK_NB) != 0)
        return failure(error, STATUS_STORAGE, "cannot lock it: %s",
                       errno == EWOULDBLOCK ? "another gemmd is using it" : strerror(errno));
    return make_folder(path_of(store, "", "sets", path), error);
}

enum status store_open(const char *path, uint64_t quota_bytes, struct store **opened,
                       struct error *error)
{
    struct store *store = malloc(sizeof *store);
    if (!store)
        return failure(error, STATUS_NO_MEMORY, "no memory for the store");
    *store = (struct store){.lock_fd = -1, .quota_bytes = quota_bytes, .unread = json_object()};
    enum status status;
    if (!store->unread)
        status = failure(error, STATUS_NO_MEMORY, "no memory");
    else if (snprintf(store->root, sizeof store->root, "%s", path) >= ROOT_BYTES)
        status = failure(error, STATUS_INVALID, "the path is too long");
    else
        status = claim(store, error);
    if (status) {
        store_close(store);
        input_blame(path, error);
        return failure(error, status, "the state directory %s", error->message);
    }
    *opened = store;
    return STATUS_OK;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    if (store->lock_fd >= 0)
        close(store->lock_fd);
    json_decref(store->unread);
    free(store);
}

void store_set_quota(struct store *store, uint64_t quota_bytes)
{
    store->quota_bytes = quota_bytes;
}

/* Never over an earlier damaged file of the same set. */
static bool set_aside(const struct store *store, const char *path, const char *file_name,
                      char aside[PATH_MAX])
{
    struct error ignored;
    if (make_folder(path_of(store, "damaged", "", aside), &ignored))
        return false;
    const size_t length = strlen(path_of(store, "damaged/", file_name, aside));
    for (int copy = 1; access(aside, F_OK) == 0; copy++)
        snprintf(aside + length, PATH_MAX - length, ".%d", copy);
    return rename(path, aside) == 0;
}

static enum status reject(struct store *store, const char *file_name,
                          const struct store_visitor *visitor, struct error *cause)
{
    char path[PATH_MAX], aside[PATH_MAX], report[REPORT_BYTES];
    path_of(store, "sets/", file_name, path);
    const bool damaged = cause->status == STATUS_INVALID;
    const bool moved = damaged && set_aside(store, path, file_name, aside);
    snprintf(report, sizeof report, "%s/sets/%s %s: %s; %s", store->root, input_quotable(file_name),
             damaged ? "is damaged" : "was not loaded", cause->message,
             moved ? "it is now in damaged/" : "it stays where it is");
    visitor->report(visitor->context, report);
    if (!moved && json_object_set_new_nocheck(store->unread, file_name, json_true()) != 0)
        return failure(cause, STATUS_NO_MEMORY, "no memory for the store");
    return STATUS_OK;
}

static enum status read_own_file(const char *path, const char *file_name, struct stored_set *set,
                                 struct error *error)
{
    char expected[NAME_MAX + 1];
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return failure(error, STATUS_INVALID, "it is not a plain file");
    const enum status status = set_file_read(path, set, error);
    if (status)
        return status;
    set_file_name(&set->name, expected);
    if (strcmp(file_name, expected) == 0)
        return STATUS_OK;
    /* Under another name it would outlive the set's removal, and bring it back. */
    checkpoint_fini(&set->content);
    return failure(error, STATUS_INVALID, "its name should be %s", expected);
}

static enum status load_entry(struct store *store, const char *file_name,
                              const struct store_visitor *visitor, struct error *error)
{
    char path[PATH_MAX];
    struct stored_set set;
    path_of(store, "sets/", file_name, path);
    if (fnmatch(OUTPUT_UNFINISHED "*", file_name, 0) == 0)
        unlink(path);
    if (fnmatch("*" SET_FILE_SUFFIX, file_name, 0) != 0)
        return STATUS_OK;
    enum status status = read_own_file(path, file_name, &set, error);
    if (status && status != STATUS_NO_MEMORY)
        return reject(store, file_name, visitor, error);
    if (!status)
        status = visitor->load(visitor->context, &set.name, set.published, &set.content, error);
    if (status)
        return input_blame(path, error);
    store->used_bytes += file_bytes(path);
    return STATUS_OK;
}

enum status store_load(struct store *store, const struct store_visitor *visitor,
                       struct error *error)
{
    char path[PATH_MAX];
    struct dirent **entries;
    const int count = scandir(path_of(store, "", "sets", path), &entries, NULL, alphasort);
    if (count < 0) {
        error_format(error, STATUS_STORAGE, "cannot read: %s", strerror(errno));
        return input_blame(path, error);
    }
    enum status status = STATUS_OK;
    for (int i = 0; i < count; i++) {
        if (!status)
            status = load_entry(store, entries[i]->d_name, visitor, error);
        free(entries[i]);
    }
    free(entries);
    return status;
}

/* Where a set is kept, unless a file that we could not read is in the way. */
static enum status locate(const struct store *store, const struct set_name *name,
                          char path[PATH_MAX], struct error *error)
{
    char file_name[NAME_MAX + 1];
    set_file_name(name, file_name);
    path_of(store, "sets/", file_name, path);
    if (!json_object_get(store->unread, file_name))
        return STATUS_OK;
    if (access(path, F_OK) == 0)
        return failure(error, STATUS_STORAGE,
                       "the state directory has a file of this set that the daemon could not load, "
                       "and will not destroy; see its log");
    json_object_del(store->unread, file_name);
    return STATUS_OK;
}

/* Counts a change to `path` from the disk itself, which is right even after a late failure. */
static void recount(struct store *store, const char *path, uint64_t old_bytes)
{
    store->used_bytes -= old_bytes < store->used_bytes ? old_bytes : store->used_bytes;
    store->used_bytes += file_bytes(path);
}

static enum status replace_file(struct store *store, const char *path,
                                const struct safetensors_header *header,
                                const struct checkpoint *content, struct error *error)
{
    const uint64_t old_bytes = file_bytes(path), quota_bytes = store->quota_bytes;
    const uint64_t new_bytes = header->size_bytes + content->size_bytes;
    if (new_bytes > old_bytes && store->used_bytes + (new_bytes - old_bytes) > quota_bytes)
        return failure(error, STATUS_QUOTA,
                       "it needs %" PRIu64 " bytes on disk, and %" PRIu64
                       " of the quota of %" PRIu64 " are in use",
                       new_bytes, store->used_bytes, quota_bytes);
    struct output output;
    if (output_open(&output, path, 0600, error))
        return STATUS_STORAGE;
    safetensors_write(&output, header, content);
    const enum status status = output_commit(&output, true, error);
    recount(store, path, old_bytes);
    return status;
}

static enum status save_set(void *context, const struct set_name *name, bool published,
                            const struct checkpoint *content, struct error *error)
{
    char path[PATH_MAX];
    struct safetensors_header header = {0};
    const bool failed = locate(context, name, path, error) ||
                        set_file_header_create(name, published, content, &header, error) ||
                        replace_file(context, path, &header, content, error);
    free(header.bytes);
    if (failed)
        return failure(error, error->status, "the set '%s' was not saved: %s", name->set,
                       error->message);
    return STATUS_OK;
}

static enum status remove_set(void *context, const struct set_name *name, struct error *error)
{
    char path[PATH_MAX];
    if (locate(context, name, path, error))
        return STATUS_STORAGE;
    const uint64_t old_bytes = file_bytes(path);
    if (unlink(path) != 0 && errno != ENOENT)
        return failure(error, STATUS_STORAGE, "cannot remove the file of the set '%s': %s",
                       name->set, strerror(errno));
    recount(context, path, old_bytes);
    return folder_sync_entry(path, error);
}

struct keeper store_keeper(struct store *store)
{
    return (struct keeper){.context = store, .save = save_set, .remove = remove_set};
}
