#include "daemon/store/directory.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <xxhash.h>

enum {
    SHOWN_NAME_BYTES = 48
};

void directory_file_name(const struct set_name *name, char file_name[NAME_MAX + 1])
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.";
    char shown[SHOWN_NAME_BYTES + 1] = "";
    for (size_t i = 0; i < SHOWN_NAME_BYTES && name->set[i]; i++)
        shown[i] = *(strchr(plain, name->set[i]) ? &name->set[i] : "_");
    const uint64_t hash = XXH3_64bits(name->set, strlen(name->set));
    snprintf(file_name, NAME_MAX + 1, "%s@%s-%016" PRIx64 SET_FILE_SUFFIX, name->tenant, shown,
             hash);
}

const char *directory_path(const struct store *store, const char *folder, const char *file_name,
                           char path[PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s/%.16s%.255s", store->root, folder, file_name);
    return path;
}

const char *directory_set_path(const struct store *store, const struct set_name *name,
                               char path[PATH_MAX])
{
    char file_name[NAME_MAX + 1];
    directory_file_name(name, file_name);
    return directory_path(store, "sets/", file_name, path);
}

enum status directory_check_place(const char *path, bool may_replace, struct error *error)
{
    struct stat info;
    if (stat(path, &info) != 0 || (may_replace && S_ISREG(info.st_mode)))
        return STATUS_OK;
    return failure(error, STATUS_STORAGE,
                   "the state directory has a file of this set that the daemon has not loaded, and "
                   "will not destroy; see its log, or restart it if the file is new");
}

const char *directory_digest_path(const struct store *store, const struct set_name *name,
                                  char path[PATH_MAX])
{
    char file_name[NAME_MAX + 1];
    directory_file_name(name, file_name);
    *strrchr(file_name, '.') = '\0';
    return directory_path(store, "digests/", file_name, path);
}

uint64_t directory_file_bytes(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? (uint64_t)info.st_size : 0;
}

enum status directory_reserve(struct store *store, uint64_t *reserved_bytes, uint64_t old_bytes,
                              uint64_t new_bytes, struct error *error)
{
    const uint64_t growth_bytes = MAX(old_bytes, new_bytes) - old_bytes;
    pthread_mutex_lock(&store->mutex);
    const uint64_t used_bytes = store->used_bytes - MIN(*reserved_bytes, store->used_bytes);
    const uint64_t quota_bytes = store->quota_bytes;
    const bool fits = growth_bytes == 0 || used_bytes + growth_bytes <= quota_bytes;
    *reserved_bytes = fits ? growth_bytes : 0;
    store->used_bytes = used_bytes + *reserved_bytes;
    pthread_mutex_unlock(&store->mutex);
    if (fits)
        return STATUS_OK;
    return failure(error, STATUS_QUOTA,
                   "it needs %" PRIu64 " bytes on disk, and %" PRIu64 " of the quota of %" PRIu64
                   " are in use",
                   new_bytes, used_bytes, quota_bytes);
}

enum status directory_check_surplus(const struct store *store, struct error *error)
{
    const uint64_t surplus_bytes = store->surplus_bytes, quota_bytes = store->quota_bytes;
    if (surplus_bytes <= quota_bytes)
        return STATUS_OK;
    return failure(error, STATUS_QUOTA,
                   "replaced sets that are still open, and replacements under way, take %" PRIu64
                   " bytes on disk, which is more than the quota of %" PRIu64,
                   surplus_bytes, quota_bytes);
}

void directory_settle(struct store *store, uint64_t *reserved_bytes, uint64_t old_bytes,
                      uint64_t new_bytes)
{
    pthread_mutex_lock(&store->mutex);
    store->used_bytes -= MIN(old_bytes + *reserved_bytes, store->used_bytes);
    store->used_bytes += new_bytes;
    pthread_mutex_unlock(&store->mutex);
    *reserved_bytes = 0;
}
