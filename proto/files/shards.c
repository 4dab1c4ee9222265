#include "proto/files/shards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/files/safetensors.h"

struct shard {
    const char *name;
    struct input input;
    struct safetensors file;
};

struct shards {
    char folder[PATH_MAX];
    const char *only;
    struct locator *locator;
    json_t *weight_map; /* From each tensor's name to its shard's. */
    json_t *taken;      /* The names of the tensors found so far. */
    struct shard *list; /* The last by name comes first. */
    size_t count, repeated_tensors;
};

static enum status parse_index(const struct input *input, json_t **index, struct error *error)
{
    char *text;
    json_error_t cause;
    if (input->size_bytes > SAFETENSORS_HEADER_LIMIT_BYTES)
        return failure(error, STATUS_INVALID, "an index has at most %d bytes",
                       SAFETENSORS_HEADER_LIMIT_BYTES);
    const enum status status = input_read_text(input, 0, input->size_bytes, &text, error);
    if (status)
        return status;
    *index = json_loadb(text, input->size_bytes, JSON_REJECT_DUPLICATES, &cause);
    free(text);
    if (!*index)
        return failure(error, STATUS_INVALID, "line %d is not JSON: %s", cause.line,
                       input_quotable(cause.text));
    if (!json_is_object(json_object_get(*index, "weight_map")))
        return failure(error, STATUS_INVALID,
                       "this JSON has no weight_map, so it is not a checkpoint's index");
    return STATUS_OK;
}

static int compare_shards(const void *a, const void *b)
{
    return strcmp(((const struct shard *)b)->name, ((const struct shard *)a)->name);
}

static enum status name_shards(struct shards *shards, struct error *error)
{
    const char *tensor;
    json_t *home;
    size_t count = 0;
    json_object_foreach(shards->weight_map, tensor, home)
    {
        if (!json_is_string(home))
            return failure(error, STATUS_INVALID, "the index gives no file for '%s'",
                           input_quotable(tensor));
        shards->list[count++] = (struct shard){.name = json_string_value(home), .input.fd = -1};
    }
    qsort(shards->list, count, sizeof *shards->list, compare_shards);
    for (size_t i = 0; i < count; i++)
        if (i == 0 || compare_shards(&shards->list[i], &shards->list[shards->count - 1]) != 0)
            shards->list[shards->count++] = shards->list[i];
    return STATUS_OK;
}

static enum status shard_open(struct shard *shard, const char *folder, char path[PATH_MAX],
                              struct error *error)
{
    if (input_join(folder, shard->name, path, error) || input_open(&shard->input, path, error) ||
        safetensors_open(&shard->file, &shard->input, error) ||
        safetensors_check(&shard->file, error)) {
        safetensors_fini(&shard->file);
        return error->status;
    }
    return STATUS_OK;
}

static bool is_wanted(const char *tensor, void *data)
{
    struct shards *shards = data;
    if (shards->only && strcmp(tensor, shards->only) != 0)
        return false;
    const bool repeated = json_object_get(shards->taken, tensor);
    shards->repeated_tensors += repeated;
    return !repeated;
}

static void shard_close(struct shard *shard)
{
    safetensors_fini(&shard->file);
    input_close(&shard->input);
}

static enum status locate_shard(struct locator *locator, struct shard *shard, const char *path,
                                struct checkpoint *checkpoint, struct error *error)
{
    if (safetensors_locate(&shard->file, locator->count, checkpoint, error) ||
        locator->add(locator, &shard->input, path, error))
        return error->status;
    shard_close(shard);
    return STATUS_OK;
}

static enum status list_shard(struct shards *shards, struct shard *shard,
                              struct checkpoint *checkpoint, struct error *error)
{
    /* One tensor of the index needs only its own shard, which may be the only one downloaded. */
    const char *home =
        shards->only ? json_string_value(json_object_get(shards->weight_map, shards->only)) : NULL;
    char path[PATH_MAX];
    if (shard_open(shard, shards->folder, path, error))
        return home && strcmp(home, shard->name) != 0 ? STATUS_OK : error->status;
    safetensors_keep(&shard->file, is_wanted, shards);
    if (json_object_update(shards->taken, shard->file.tensors) != 0)
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of tensors");
    return shards->locator ? locate_shard(shards->locator, shard, path, checkpoint, error)
                           : safetensors_list(&shard->file, checkpoint, error);
}

static enum status check_complete(const struct shards *shards, struct error *error)
{
    const char *tensor;
    json_t *home;
    json_object_foreach(shards->weight_map, tensor, home)
    {
        if (json_object_get(shards->taken, tensor) ||
            (shards->only && strcmp(tensor, shards->only) != 0))
            continue;
        error_format(error, STATUS_INVALID, "the index puts '%s' here, but it is missing",
                     input_quotable(tensor));
        return input_blame(json_string_value(home), error);
    }
    return STATUS_OK;
}

static enum status read_all(struct shards *shards, struct checkpoint *checkpoint,
                            struct error *error)
{
    shards->list = calloc(json_object_size(shards->weight_map) + 1, sizeof *shards->list);
    if (!shards->list || !(shards->taken = json_object()))
        return failure(error, STATUS_NO_MEMORY, "no memory for a list of shards");
    if (name_shards(shards, error))
        return error->status;
    for (size_t i = 0; i < shards->count; i++)
        if (list_shard(shards, &shards->list[i], checkpoint, error))
            return input_blame(shards->list[i].name, error);
    if (check_complete(shards, error) || checkpoint_finish(checkpoint, error))
        return error->status;
    if (shards->locator)
        return STATUS_OK;
    if (checkpoint_map(checkpoint, error))
        return error->status;
    for (size_t i = 0; i < shards->count; i++)
        if (safetensors_fill(&shards->list[i].file, checkpoint, error))
            return input_blame(shards->list[i].name, error);
    return STATUS_OK;
}

enum status shards_read(const struct input *index, const char *index_path, const char *only,
                        warning_function *warn, struct locator *locator,
                        struct checkpoint *checkpoint, struct error *error)
{
    struct shards shards = {.folder = ".", .only = only, .locator = locator};
    const char *slash = strrchr(index_path, '/');
    if (slash)
        snprintf(shards.folder, sizeof shards.folder, "%.*s", (int)(slash - index_path),
                 index_path);
    json_t *json = NULL;
    enum status status = parse_index(index, &json, error);
    if (!status) {
        shards.weight_map = json_object_get(json, "weight_map");
        status = read_all(&shards, checkpoint, error);
    }
    if (!status && shards.repeated_tensors)
        input_warn(warn, index_path,
                   "%zu tensor%s left out for one of the same name in a later shard",
                   shards.repeated_tensors, shards.repeated_tensors == 1 ? " is" : "s are each");
    for (size_t i = 0; i < shards.count; i++)
        shard_close(&shards.list[i]);
    free(shards.list);
    json_decref(shards.taken);
    json_decref(json);
    return status;
}
