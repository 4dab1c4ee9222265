#include "daemon/store/label.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#define XXH_STATIC_LINKING_ONLY /* For a state on the stack. */
#include <xxhash.h>

#include "daemon/core/content/digest.h"

#define KEY_FORMAT "gemmd.format"
#define KEY_NAME "gemmd.name"
#define KEY_PUBLISHED "gemmd.published"
#define KEY_CHECKSUM "gemmd.checksum"

enum {
    /* A tensor's JSON takes at most twice its entry in a listing, and this much more. */
    ENTRY_SPARE_BYTES = 64,
    METADATA_BYTES = 1024
};

static const char *format_name(const struct label *label, char text[sizeof(struct set_name)])
{
    snprintf(text, sizeof label->name, "%s/%s", label->name.tenant, label->name.set);
    return text;
}

static const char *format_flag(bool flag)
{
    return flag ? "true" : "false";
}

static void hash_bytes(void *state, const void *data, size_t size_bytes)
{
    XXH3_128bits_update(state, data, size_bytes);
}

static void hash_text(void *state, const char *text)
{
    hash_bytes(state, text, strlen(text) + 1);
}

static void hash_array(void *state, const struct array *array)
{
    const int64_t rank = array->shape.rank;
    hash_text(state, array->name);
    hash_text(state, safetensors_type_name(array->shape.type));
    hash_bytes(state, &rank, sizeof rank);
    hash_bytes(state, array->shape.sides, rank * sizeof *array->shape.sides);
}

static void start_hash(XXH3_state_t *state, const struct label *label)
{
    char name[sizeof label->name];
    XXH3_128bits_reset(state);
    hash_text(state, "1");
    hash_text(state, format_name(label, name));
    hash_text(state, format_flag(label->published));
}

enum status label_digest(struct label *label, struct content *content, struct error *error)
{
    XXH3_state_t state;
    start_hash(&state, label);
    if (digest_content(content, &(struct digest_witness){&state, hash_array, hash_bytes}, error))
        return error->status;
    const XXH128_hash_t hash = XXH3_128bits_digest(&state);
    snprintf(label->checksum, sizeof label->checksum, "%016" PRIx64 "%016" PRIx64,
             (uint64_t)hash.high64, (uint64_t)hash.low64);
    return STATUS_OK;
}

uint64_t label_stamp(const struct label *label)
{
    XXH3_state_t state;
    start_hash(&state, label);
    hash_text(&state, label->checksum);
    return XXH3_128bits_digest(&state).low64;
}

enum status label_write(const struct label *label, const struct checkpoint *index,
                        uint64_t size_bytes, struct safetensors_header *header, struct error *error)
{
    char name[sizeof label->name], checksum[sizeof label->checksum];
    snprintf(checksum, sizeof checksum, "%32s", label->checksum);
    const char *const metadata[] = {
        KEY_FORMAT,    "1",
        KEY_NAME,      format_name(label, name),
        KEY_PUBLISHED, format_flag(label->published),
        KEY_CHECKSUM,  checksum,
        NULL,
    };
    return safetensors_header_create(index, metadata, size_bytes, header, error);
}

enum status label_measure(const struct label *label, const struct checkpoint *index,
                          uint64_t *size_bytes, struct error *error)
{
    struct safetensors_header header;
    if (index->count < index->listed_count) {
        const uint64_t most_bytes =
            METADATA_BYTES + 2 * index->listing_bytes + ENTRY_SPARE_BYTES * index->listed_count;
        *size_bytes = MIN(roundup(most_bytes, 8), SAFETENSORS_HEADER_LIMIT_BYTES);
        return STATUS_OK;
    }
    if (label_write(label, index, 0, &header, error))
        return error->status;
    *size_bytes = header.size_bytes;
    free(header.bytes);
    return STATUS_OK;
}

static enum status check_format(const char *format, struct error *error)
{
    if (!format || format[0] < '1' || format[strspn(format, "0123456789")] != '\0')
        return failure(error, STATUS_INVALID, "it has no valid " KEY_FORMAT);
    if (format[0] > '2' || format[1])
        return failure(error, STATUS_UNSUPPORTED,
                       "a later release wrote it in format %.20s, and this one reads 1 and 2",
                       format);
    return STATUS_OK;
}

enum status label_read(const struct safetensors *file, struct label *label, struct error *error)
{
    const char *format = safetensors_metadata(file, KEY_FORMAT);
    const char *name = safetensors_metadata(file, KEY_NAME);
    const char *published = safetensors_metadata(file, KEY_PUBLISHED);
    const char *checksum = safetensors_metadata(file, KEY_CHECKSUM);
    if (check_format(format, error))
        return error->status;
    *label = (struct label){.published = published && strcmp(published, "true") == 0,
                            .has_annex = format[0] == '2'};
    if (!name || !published || strcmp(published, format_flag(label->published)) != 0 || !checksum ||
        strlen(checksum) != sizeof label->checksum - 1)
        return failure(error, STATUS_INVALID, "its metadata is incomplete");
    memcpy(label->checksum, checksum, sizeof label->checksum);
    return name_parse_set(name, strlen(name), &label->name, error);
}
