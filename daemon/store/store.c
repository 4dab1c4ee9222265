#include "daemon/store/store.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "daemon/store/opening.h"

enum {
    REPORT_BYTES = 2 * PATH_MAX
};

static enum status make_folder(const char *path, struct error *error)
{
    if (mkdir(path, 0700) == 0)
        return folder_sync_entry(path, error);
    if (errno != EEXIST)
        return failure(error, STATUS_STORAGE, "cannot create it: %s", strerror(errno));
    return STATUS_OK;
}

/* What handles kept of replaced sets when the last daemon ended. */
static void clear_retired(const char *path)
{
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    if (folder)
        closedir(folder);
}

static enum status claim(struct store *store, struct error *error)
{
    char path[PATH_MAX];
    if (make_folder(store->root, error))
        return STATUS_STORAGE;
    store->lock_fd =
        open(directory_path(store, "", "lock", path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (store->lock_fd < 0 || flock(store->lock_fd, LOCK_EX | LOCK_NB) != 0)
        return failure(error, STATUS_STORAGE, "cannot lock it: %s",
                       errno == EWOULDBLOCK ? "another gemmd is using it" : strerror(errno));
    /* It can serve without these two, so a full disk must not stop it. */
    mkdir(directory_path(store, "", "digests", path), 0700);
    mkdir(directory_path(store, "", "retired", path), 0700);
    clear_retired(path);
    return make_folder(directory_path(store, "", "sets", path), error);
}

enum status store_open(const char *path, uint64_t quota_bytes, struct store **opened,
                       struct error *error)
{
    struct store *store = malloc(sizeof *store);
    if (!store)
        return failure(error, STATUS_NO_MEMORY, "no memory for the store");
    *store = (struct store){
        .lock_fd = -1, .quota_bytes = quota_bytes, .mutex = PTHREAD_MUTEX_INITIALIZER};
    enum status status;
    if (snprintf(store->root, sizeof store->root, "%s", path) >= ROOT_BYTES)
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
    if (make_folder(directory_path(store, "damaged", "", aside), &ignored))
        return false;
    const size_t length = strlen(directory_path(store, "damaged/", file_name, aside));
    for (int copy = 1; access(aside, F_OK) == 0; copy++)
        snprintf(aside + length, PATH_MAX - length, ".%d", copy);
    return rename(path, aside) == 0;
}

static void reject(const struct store *store, const char *file_name,
                   const struct store_visitor *visitor, const struct error *cause)
{
    char path[PATH_MAX], aside[PATH_MAX], report[REPORT_BYTES];
    directory_path(store, "sets/", file_name, path);
    const bool damaged = cause->status == STATUS_INVALID;
    const bool moved = damaged && set_aside(store, path, file_name, aside);
    snprintf(report, sizeof report, "%s/sets/%s %s: %s; %s", store->root, input_quotable(file_name),
             damaged ? "is damaged" : "was not loaded", cause->message,
             moved ? "it is now in damaged/" : "it stays where it is");
    visitor->report(visitor->context, report);
}

static enum status open_own_file(struct store *store, const char *path, const char *file_name,
                                 struct label *label, struct content **content, struct error *error)
{
    char expected[NAME_MAX + 1];
    struct stat info;
    if (stat(path, &info) == 0 && !S_ISREG(info.st_mode))
        return failure(error, STATUS_INVALID, "it is not a plain file");
    const enum status status = opening_read(store, path, label, content, error);
    if (status)
        return status;
    directory_file_name(&label->name, expected);
    /* Under another name it would outlive the set's removal, and bring it back. */
    if (strcmp(file_name, expected) != 0)
        return failure(error, STATUS_INVALID, "its name should be %s", expected);
    return STATUS_OK;
}

static enum status load_entry(struct store *store, const char *file_name,
                              const struct store_visitor *visitor, struct error *error)
{
    char path[PATH_MAX];
    struct label label = {0};
    struct content *content = NULL;
    directory_path(store, "sets/", file_name, path);
    if (fnmatch(OUTPUT_UNFINISHED "*", file_name, 0) == 0)
        unlink(path);
    if (fnmatch("*" SET_FILE_SUFFIX, file_name, 0) != 0)
        return STATUS_OK;
    enum status status = open_own_file(store, path, file_name, &label, &content, error);
    if (status)
        content_drop(content);
    if (status && status != STATUS_NO_MEMORY) {
        reject(store, file_name, visitor, error);
        return STATUS_OK;
    }
    if (!status)
        status = visitor->load(visitor->context, &label.name, label.published, content, error);
    if (status)
        return input_blame(path, error);
    store->used_bytes += directory_file_bytes(path);
    return STATUS_OK;
}

enum status store_load(struct store *store, const struct store_visitor *visitor,
                       struct error *error)
{
    char path[PATH_MAX];
    struct dirent **entries;
    const int count = scandir(directory_path(store, "", "sets", path), &entries, NULL, alphasort);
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
