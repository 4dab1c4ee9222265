/* Clients keep versions across reconnections and releases, so what is hashed must not change. */
#include "daemon/core/content/digest.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#define XXH_STATIC_LINKING_ONLY /* For a state on the stack. */
#include <xxhash.h>

#include "proto/problem/listing.h"

/* Small enough to stay in the cache from one hash to the next. */
enum {
    STEP_BYTES = 8 * BLOCK_BYTES
};

struct reading {
    XXH3_state_t state;
    const struct digest_witness *witness;
    char *buffer;
};

static void format(XXH128_hash_t hash, char version[VERSION_DIGITS + 1])
{
    snprintf(version, VERSION_DIGITS + 1, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
}

uint64_t digest_block(const void *data, size_t size_bytes)
{
    return XXH3_64bits(data, size_bytes);
}

static enum status digest_piece(struct reading *reading, struct piece *piece, struct error *error)
{
    struct source *source = piece->source;
    for (uint64_t done = 0; done < piece->size_bytes; done += STEP_BYTES) {
        const uint64_t size = MIN(piece->size_bytes - done, STEP_BYTES);
        if (source->ops->read(source, piece->offset_bytes + done, reading->buffer, size, error))
            return error->status;
        XXH3_128bits_update(&reading->state, reading->buffer, size);
        for (uint64_t at = 0; piece->sums && at < size; at += BLOCK_BYTES)
            piece->sums[(done + at) / BLOCK_BYTES] =
                digest_block(reading->buffer + at, MIN(size - at, BLOCK_BYTES));
        if (reading->witness)
            reading->witness->bytes(reading->witness->context, reading->buffer, size);
    }
    return STATUS_OK;
}

/* For each tensor, in the order of the names: its entry in a listing, and then its bytes. */
static enum status digest_arrays(struct reading *reading, struct content *content,
                                 struct error *error)
{
    for (size_t i = 0; i < content->index.count; i++) {
        const struct array *array = &content->index.arrays[i];
        char entry[LISTING_ENTRY_BYTES];
        const char *end = listing_write(entry, array->name, &array->shape);
        XXH3_128bits_update(&reading->state, entry, (size_t)(end - entry));
        if (reading->witness)
            reading->witness->array(reading->witness->context, array);
        if (digest_piece(reading, &content->tracks[i].first, error))
            return error->status;
    }
    format(XXH3_128bits_digest(&reading->state), content->version);
    return STATUS_OK;
}

enum status digest_content(struct content *content, const struct digest_witness *witness,
                           struct error *error)
{
    const bool is_filed = content->index.count && !content->tracks->first.source->data;
    if (is_filed && content_reserve_sums(content, error))
        return error->status;
    struct reading reading = {.witness = witness,
                              .buffer = malloc(MIN(content->size_bytes + 1, STEP_BYTES))};
    if (!reading.buffer)
        return failure(error, STATUS_NO_MEMORY, "no memory to read a set");
    XXH3_128bits_reset(&reading.state);
    const enum status status = digest_arrays(&reading, content, error);
    free(reading.buffer);
    return status;
}

/* No name starts with the byte 1, so no put has what is hashed here. */
void digest_chain(char version[VERSION_DIGITS + 1], const char *rows_version)
{
    char both[1 + 2 * VERSION_DIGITS] = {1};
    memcpy(mempcpy(both + 1, version, VERSION_DIGITS), rows_version, VERSION_DIGITS);
    format(XXH3_128bits(both, sizeof both), version);
}
