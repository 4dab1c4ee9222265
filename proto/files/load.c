#include "proto/files/load.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/files/npy.h"
#include "proto/files/safetensors.h"
#include "proto/files/shards.h"

enum {
    START_BYTES = 32
};

static bool starts_with(const char *start, const char *magic)
{
    return strncmp(start, magic, strlen(magic)) == 0;
}

/* Files that people take for the ones that we read. */
static const char *advice_for(const char *start)
{
    static const char *const known[][2] = {
        {"PK\x03\x04", "a zip archive, as .npz, PyTorch's .pt and .xlsx are; save .npy or "
                       "safetensors"},
        {"\x80\x02", "a Python pickle; save .npy or safetensors"},
        {"\x80\x04", "a Python pickle; save .npy or safetensors"},
        {"\x1f\x8b", "compressed; unpack it with gunzip"},
        {"%%MatrixMarket", "Matrix Market; save .npy or delimited text"},
        {"GGUF", "GGUF; use the model's safetensors files"},
        {"\x89HDF", "HDF5; save .npy or safetensors"},
        {"MATLAB ", "a MAT-file; save .npy or safetensors"},
        {"version https://git-lfs", "a Git LFS pointer; fetch the data with 'git lfs pull'"},
    };
    for (size_t i = 0; i < sizeof known / sizeof *known; i++)
        if (starts_with(start, known[i][0]))
            return known[i][1];
    return NULL;
}

/* No text has the zeros of the length's upper half. */
static bool is_safetensors(const char *start)
{
    return memcmp(start + 4, "\0\0\0\0", 4) == 0 && start[8] && strchr("{ \t\r\n", start[8]);
}

static enum status read_by_content(const struct input *input, const char *path,
                                   const struct load_options *options,
                                   struct checkpoint *checkpoint, struct error *error)
{
    char start[START_BYTES + 1] = "";
    if (input->size_bytes == 0)
        return failure(error, STATUS_INVALID, "the file is empty");
    if (input_read(input, 0, start,
                   input->size_bytes < START_BYTES ? input->size_bytes : START_BYTES, error))
        return error->status;
    if (is_safetensors(start))
        return safetensors_load(input, options->only, checkpoint, error);
    if (start[strspn(start, " \t\r\n")] == '{')
        return shards_read(input, path, options->only, checkpoint, error);
    if (advice_for(start))
        return failure(error, STATUS_UNSUPPORTED, "this is %s", advice_for(start));
    if (options->only && options->only[0])
        return failure(error, STATUS_INVALID,
                       "only safetensors files have named tensors, so leave out ':%s'",
                       input_quotable(options->only));
    if (starts_with(start, NPY_MAGIC))
        return npy_read(input, options->raw_type, checkpoint, error);
    if (options->read_other)
        return options->read_other(input, options->context, checkpoint, error);
    return failure(error, STATUS_INVALID, "this is not safetensors, an index of shards or .npy");
}

static enum status load_file(const char *path, const struct load_options *options,
                             struct checkpoint *checkpoint, struct error *error)
{
    struct input input;
    enum status status = input_open(&input, path, error);
    if (status)
        return status;
    status = read_by_content(&input, path, options, checkpoint, error);
    input_close(&input);
    if (status || checkpoint->count > 0)
        return status;
    if (options->only)
        return failure(error, STATUS_NOT_FOUND, "it has no tensor '%s'",
                       input_quotable(options->only));
    return failure(error, STATUS_INVALID, "it has no tensors");
}

/* Counts the matches, and gives the name of one. */
static int count_matches(DIR *folder, const char *pattern, char name[NAME_MAX + 1])
{
    int count = 0;
    rewinddir(folder);
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0 && ++count)
            snprintf(name, NAME_MAX + 1, "%s", entry->d_name);
    return count;
}

static enum status find_in_folder(const char *path, char found[PATH_MAX], struct error *error)
{
    char name[NAME_MAX + 1];
    DIR *folder = opendir(path);
    if (!folder)
        return failure(error, STATUS_STORAGE, "cannot read: %s", strerror(errno));
    const int indexes = count_matches(folder, "*.safetensors.index.json", name);
    const int files = indexes ? 0 : count_matches(folder, "*.safetensors", name);
    closedir(folder);
    if (indexes + files == 0)
        return failure(error, STATUS_NOT_FOUND, "the folder has no .safetensors file");
    if (indexes + files > 1)
        return failure(error, STATUS_INVALID, "the folder has %d %s; name the one to use",
                       indexes + files, indexes ? "indexes" : ".safetensors files and no index");
    if (files && fnmatch("*-[0-9]*-of-[0-9]*", name, 0) == 0 &&
        fnmatch("*-of-00001.*", name, 0) != 0)
        return failure(error, STATUS_INVALID, "the folder has the shard %s but no index",
                       input_quotable(name));
    if (snprintf(found, PATH_MAX, "%s/%s", path, name) >= PATH_MAX)
        return failure(error, STATUS_INVALID, "the path is too long");
    return STATUS_OK;
}

enum status load_checkpoint(const char *path, const struct load_options *options,
                            struct checkpoint *checkpoint, struct error *error)
{
    static const struct load_options defaults;
    char found[PATH_MAX];
    struct stat info;
    *checkpoint = (struct checkpoint){0};
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
        if (find_in_folder(path, found, error))
            return input_blame(path, error);
        path = found;
    }
    if (!load_file(path, options ? options : &defaults, checkpoint, error))
        return STATUS_OK;
    checkpoint_fini(checkpoint);
    return input_blame(path, error);
}
