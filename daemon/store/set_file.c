#include "daemon/store/set_file.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define XXH_STATIC_LINKING_ONLY /* For a state on the stack. */
#include <xxhash.h>

#define FORMAT "1"
#define KEY_FORMAT "gemmd.format"
#define KEY_NAME "gemmd.name"
#define KEY_PUBLISHED "gemmd.published"
#define KEY_CHECKSUM "gemmd.checksum"

enum {
    SHOWN_NAME_BYTES = 48
};

/* The metadata's values. */
struct label {
    char name[sizeof(struct set_name)];
    const char *published;
    char checksum[33];
};

void set_file_name(const struct set_name *name, char file_name[NAME_MAX + 1])
{
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-.";
    char shown[SHOWN_NAME_BYTES + 1] = "";
    for (size_t i = 0; i < SHOWN_NAME_BYTES && name->set[i]; i++)
        shown[i] = *(strchr(plain, name->set[i]) ? &name->set[i] : "_");
    const uint64_t hash = XXH3_64bits(name->set, strlen(name->set));
    snprintf(file_name, NAME_MAX + 1, "%s@%s-%016" PRIx64 SET_FILE_SUFFIX, name->tenant, shown,
             hash);
}

static void hash_text(XXH3_state_t *state, const char *text)
{
    XXH3_128bits_update(state, text, strlen(text) + 1);
}

static void hash_array(XXH3_state_t *state, const struct array *array, const unsigned char *data)
{
    const int64_t rank = array->shape.rank;
    hash_text(state, array->name);
    hash_text(state, safetensors_type_name(array->shape.type));
    XXH3_128bits_update(state, &rank, sizeof rank);
    XXH3_128bits_update(state, array->shape.sides, rank * sizeof *array->shape.sides);
    XXH3_128bits_update(state, data + array->offset_bytes, array->size_bytes);
}

static struct label label_of(const struct set_name *name, bool published,
                             const struct checkpoint *content)
{
    struct label label = {.published = published ? "true" : "false"};
    snprintf(label.name, sizeof label.name, "%s/%s", name->tenant, name->set);
    XXH3_state_t state;
    XXH3_128bits_reset(&state);
    hash_text(&state, FORMAT);
    hash_text(&state, label.name);
    hash_text(&state, label.published);
    for (size_t i = 0; i < content->count; i++)
        hash_array(&state, &content->arrays[i], content->data);
    const XXH128_hash_t hash = XXH3_128bits_digest(&state);
    snprintf(label.checksum, sizeof label.checksum, "%016" PRIx64 "%016" PRIx64,
             (uint64_t)hash.high64, (uint64_t)hash.low64);
    return label;
}

enum status set_file_header_create(const struct set_name *name, bool published,
                                   const struct checkpoint *content,
                                   struct safetensors_header *header, struct error *error)
{
    const struct label label = label_of(name, published, content);
    const char *const metadata[] = {
        KEY_FORMAT,      FORMAT,       KEY_NAME,       label.name, KEY_PUBLISHED,
        label.published, KEY_CHECKSUM, label.checksum, NULL,
    };
    return safetensors_header_create(content, metadata, header, error);
}

static enum status check_format(const char *format, struct error *error)
{
    if (!format || format[0] < '1' || format[strspn(format, "0123456789")] != '\0')
        return failure(error, STATUS_INVALID, "it has no valid " KEY_FORMAT);
    if (strcmp(format, FORMAT) != 0)
        return failure(error, STATUS_UNSUPPORTED,
                       "a later release wrote it in format %.20s, and this one reads " FORMAT,
                       format);
    return STATUS_OK;
}

static enum status read_set(struct safetensors *file, struct stored_set *set, struct error *error)
{
    const char *name = safetensors_metadata(file, KEY_NAME);
    const char *published = safetensors_metadata(file, KEY_PUBLISHED);
    const char *checksum = safetensors_metadata(file, KEY_CHECKSUM);
    if (check_format(safetensors_metadata(file, KEY_FORMAT), error))
        return error->status;
    if (!name || !published || !checksum)
        return failure(error, STATUS_INVALID, "its metadata is incomplete");
    if (name_parse_set(name, strlen(name), &set->name, error) ||
        safetensors_read(file, NULL, &set->content, error)) {
        /* In a format that we know, an unknown type is damage. */
        if (error->status == STATUS_UNSUPPORTED)
            error->status = STATUS_INVALID;
        return error->status;
    }
    set->published = strcmp(published, "true") == 0;
    const struct label label = label_of(&set->name, set->published, &set->content);
    if (strcmp(checksum, label.checksum) != 0 || strcmp(published, label.published) != 0)
        return failure(error, STATUS_INVALID, "the set '%s' does not match its checksum", name);
    return STATUS_OK;
}

enum status set_file_read(const char *path, struct stored_set *set, struct error *error)
{
    struct input input;
    struct safetensors file;
    *set = (struct stored_set){0};
    enum status status = input_open(&input, path, error);
    if (status)
        return status;
    status = safetensors_open(&file, &input, error);
    if (!status)
        status = read_set(&file, set, error);
    safetensors_fini(&file);
    input_close(&input);
    if (status)
        checkpoint_fini(&set->content);
    return status;
}
