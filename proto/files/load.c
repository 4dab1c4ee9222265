#include "proto/files/load.h"

#include <string.h>
#include <sys/stat.h>

#include "proto/files/folder.h"
#include "proto/files/npy.h"
#include "proto/files/npz.h"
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
        {"\x80\x02", "a Python pickle; save .npy or safetensors"},
        {"\x80\x04", "a Python pickle; save .npy or safetensors"},
        {"\x1f\x8b", "compressed; unpack it with gunzip"},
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

static enum status locate_safetensors(const struct input *input, const char *path,
                                      struct locator *locator, struct checkpoint *checkpoint,
                                      struct error *error)
{
    struct safetensors file;
    const bool failed = safetensors_open(&file, input, error) || safetensors_check(&file, error) ||
                        safetensors_locate(&file, locator->count, checkpoint, error) ||
                        checkpoint_finish(checkpoint, error);
    safetensors_fini(&file);
    return failed ? error->status : locator->add(locator, input, path, error);
}

static enum status read_npy(const struct input *input, const char *path,
                            const struct load_options *options, struct checkpoint *checkpoint,
                            struct error *error)
{
    if (!options->locator)
        return npy_read(input, options->raw_type, checkpoint, error);
    if (npy_locate(input, options->raw_type, checkpoint, error))
        return error->status;
    return checkpoint->data ? STATUS_OK
                            : options->locator->add(options->locator, input, path, error);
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
    if (is_safetensors(start) && options->locator)
        return locate_safetensors(input, path, options->locator, checkpoint, error);
    if (is_safetensors(start))
        return safetensors_load(input, options->only, checkpoint, error);
    if (start[strspn(start, " \t\r\n")] == '{')
        return shards_read(input, path, options->only, options->warn, options->locator, checkpoint,
                           error);
    if (starts_with(start, NPZ_MAGIC) || starts_with(start, NPZ_EMPTY_MAGIC))
        return npz_read(input, options->only, options->raw_type, checkpoint, error);
    if (advice_for(start))
        return failure(error, STATUS_UNSUPPORTED, "this is %s", advice_for(start));
    if (options->only && options->only[0])
        return failure(error, STATUS_INVALID,
                       "only safetensors and .npz files have named tensors, so leave out ':%s'",
                       input_quotable(options->only));
    if (starts_with(start, NPY_MAGIC))
        return read_npy(input, path, options, checkpoint, error);
    if (options->read_other)
        return options->read_other(input, options, checkpoint, error);
    return failure(error, STATUS_INVALID,
                   "this is not safetensors, an index of shards, .npy or .npz");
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

enum status load_checkpoint(const char *path, const struct load_options *options,
                            struct checkpoint *checkpoint, struct error *error)
{
    static const struct load_options defaults;
    char found[PATH_MAX];
    struct stat info;
    options = options ? options : &defaults;
    *checkpoint = (struct checkpoint){.most_bytes = options->most_bytes};
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
        if (folder_find_weights(path, options->warn, found, error))
            return input_blame(path, error);
        path = found;
    }
    if (!load_file(path, options, checkpoint, error))
        return STATUS_OK;
    checkpoint_fini(checkpoint);
    return input_blame(path, error);
}
