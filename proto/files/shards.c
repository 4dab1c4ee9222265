#include "proto/files/shards.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/files/safetensors.h"

struct shards {
    const char *index_path;
    const char *only;
    json_t *weight_map; /* From each tensor's name to its shard's. */
    struct shard *list;
    size_t count;
};

struct shard {
    const struct shards *all;
    const char *name;
    struct input input;
    struct safetensors file;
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

/* A downloaded index must not reach the rest of the disk. */
static bool stays_in_folder(const char *name)
{
    return name[0] != '/' && strncmp(name, "../", 3) != 0 && !strstr(name, "/../");
}

static bool is_wanted(const char *tensor, const void *data)
{
    const struct shard *shard = data;
    const char *home = json_string_value(json_object_get(shard->all->weight_map, tensor));
    return (!home || strcmp(home, shard->name) == 0) &&
           (!shard->all->only || strcmp(tensor, shard->all->only) == 0);
}

static enum status shard_open(struct shard *shard, struct error *error)
{
    const char *index_path = shard->all->index_path, *slash = strrchr(index_path, '/');
    char path[PATH_MAX];
    if (!stays_in_folder(shard->name))
        return failure(error, STATUS_INVALID, "a shard must lie in the folder of its index");
    if (snprintf(path, sizeof path, "%.*s%s", slash ? (int)(slash + 1 - index_path) : 0, index_path,
                 shard->name) >= PATH_MAX)
        return failure(error, STATUS_INVALID, "the path is too long");
    if (input_open(&shard->input, path, error) ||
        safetensors_open(&shard->file, &shard->input, error) ||
        safetensors_check(&shard->file, error))
        return error->status;
    safetensors_keep(&shard->file, is_wanted, shard);
    return STATUS_OK;
}

/* Lists the shard on first meeting it. */
static enum status expect_tensor(struct shards *shards, const char *tensor, const char *home,
                                 struct checkpoint *checkpoint, struct error *error)
{
    struct shard *shard = shards->list;
    while (shard < shards->list + shards->count && strcmp(shard->name, home) != 0)
        shard++;
    if (shard == shards->list + shards->count) {
        shards->count++;
        *shard = (struct shard){.all = shards, .name = home, .input.fd = -1};
        if (shard_open(shard, error) || safetensors_list(&shard->file, checkpoint, error))
            return error->status;
    }
    if (is_wanted(tensor, shard) && !json_object_get(shard->file.tensors, tensor))
        return failure(error, STATUS_INVALID, "the index puts '%s' here, but it is missing",
                       input_quotable(tensor));
    return STATUS_OK;
}

static enum status read_all(struct shards *shards, struct checkpoint *checkpoint,
                            struct error *error)
{
    /* One tensor of the index needs only its own shard, which may be the only one downloaded. */
    const bool one_shard = shards->only && json_object_get(shards->weight_map, shards->only);
    const char *tensor;
    json_t *home;
    json_object_foreach(shards->weight_map, tensor, home)
    {
        if (!json_is_string(home))
            return failure(error, STATUS_INVALID, "the index gives no file for '%s'",
                           input_quotable(tensor));
        if (one_shard && strcmp(tensor, shards->only) != 0)
            continue;
        if (expect_tensor(shards, tensor, json_string_value(home), checkpoint, error))
            return input_blame(json_string_value(home), error);
    }
    if (checkpoint_finish(checkpoint, error) || checkpoint_map(checkpoint, error))
        return error->status;
    for (size_t i = 0; i < shards->count; i++)
        if (safetensors_fill(&shards->list[i].file, checkpoint, error))
            return input_blame(shards->list[i].name, error);
    return STATUS_OK;
}

enum status shards_read(const struct input *index, const char *index_path, const char *only,
                        struct checkpoint *checkpoint, struct error *error)
{
    struct shards shards = {.index_path = index_path, .only = only};
    json_t *json = NULL;
    enum status status = parse_index(index, &json, error);
    if (!status) {
        shards.weight_map = json_object_get(json, "weight_map");
        shards.list = calloc(json_object_size(shards.weight_map) + 1, sizeof *shards.list);
        status = shards.list ? read_all(&shards, checkpoint, error)
                             : failure(error, STATUS_NO_MEMORY, "no memory for a list of shards");
    }
    for (size_t i = 0; i < shards.count; i++) {
        safetensors_fini(&shards.list[i].file);
        input_close(&shards.list[i].input);
    }
    free(shards.list);
    json_decref(json);
    return status;
}
