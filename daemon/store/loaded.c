#include "daemon/store/loaded.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xxhash.h>

#include "daemon/core/content/digest.h"
#include "daemon/store/digests.h"
#include "daemon/store/file.h"
#include "proto/base/list.h"

struct finding {
    struct locator locator;
    struct content *content;
    struct source **sources; /* By number. */
    uint64_t stamp;          /* Of all of them, as they were when their headers were read. */
};

/* A program can set the time of the last write, but not that of the last change. */
static uint64_t add_stamp(uint64_t stamp, int fd)
{
    struct stat info = {0};
    fstat(fd, &info);
    const int64_t facts[] = {(int64_t)info.st_ino, info.st_size,        info.st_mtim.tv_sec,
                             info.st_mtim.tv_nsec, info.st_ctim.tv_sec, info.st_ctim.tv_nsec};
    return XXH3_64bits_withSeed(facts, sizeof facts, stamp);
}

/* Links are followed now, since a folder such as "current" may later lead to another model. */
static enum status add_file(struct locator *locator, const struct input *input, const char *path,
                            struct error *error)
{
    static const struct source_ops ops = {file_read, file_blame, file_destroy};
    struct finding *finding = container_of(locator, struct finding, locator);
    char real[PATH_MAX];
    struct source **sources =
        reallocarray(finding->sources, locator->count + 1, sizeof(struct source *));
    finding->sources = sources ? sources : finding->sources;
    struct file *file =
        sources ? file_create(&ops, realpath(path, real) ? real : path, sizeof *file) : NULL;
    if (!file)
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of files");
    content_own(finding->content, sources[locator->count++] = &file->source);
    file_keep_open(file, input->fd);
    finding->stamp = add_stamp(finding->stamp, input->fd);
    return STATUS_OK;
}

static bool has_changed(const struct finding *finding)
{
    uint64_t stamp = 0;
    for (uint32_t i = 0; i < finding->locator.count; i++) {
        const int fd = file_open(container_of(finding->sources[i], struct file, source), O_RDONLY);
        stamp = add_stamp(stamp, fd);
        if (fd >= 0)
            close(fd);
    }
    return stamp != finding->stamp;
}

static enum status settle_files(const struct finding *finding, const char *digest_path,
                                struct error *error)
{
    struct content *content = finding->content;
    if (content_place(content, finding->sources, 0, error))
        return error->status;
    if (digest_path && digest_recall(digest_path, finding->stamp, content))
        return STATUS_OK;
    if (digest_content(content, NULL, error))
        return error->status;
    if (has_changed(finding))
        return failure(error, STATUS_STORAGE, "it was changed while it was being read");
    if (digest_path)
        digest_save(digest_path, finding->stamp, content);
    return STATUS_OK;
}

static enum status fill(struct finding *finding, const char *path, struct load_options options,
                        const char *digest_path, struct error *error)
{
    struct content *content = finding->content;
    struct stat info;
    const bool is_pipe = stat(path, &info) == 0 && S_ISFIFO(info.st_mode);
    options.locator = is_pipe ? NULL : &finding->locator;
    if (load_checkpoint(path, &options, &content->index, error))
        return error->status;
    const bool failed = content->index.data ? content_place_in_memory(content, error) ||
                                                  digest_content(content, NULL, error)
                                            : settle_files(finding, digest_path, error);
    return failed ? input_blame(path, error) : STATUS_OK;
}

enum status loaded_open(const char *path, struct load_options options, const char *digest_path,
                        struct content **opened, struct error *error)
{
    struct finding finding = {{add_file, 0}, content_create(&(struct checkpoint){0}), NULL, 0};
    if (!finding.content)
        return failure(error, STATUS_NO_MEMORY, "no memory for another set");
    const enum status status = fill(&finding, path, options, digest_path, error);
    free(finding.sources);
    if (status)
        content_drop(finding.content);
    else
        *opened = finding.content;
    return status;
}
