#include "daemon/core/content/content.h"

#include <stdlib.h>

struct content *content_create(struct checkpoint *index)
{
    struct content *content = malloc(sizeof *content);
    if (!content)
        return NULL;
    *content =
        (struct content){.index = *index, .references = 1, .mutex = PTHREAD_MUTEX_INITIALIZER};
    *index = (struct checkpoint){0};
    return content;
}

void content_drop(struct content *content)
{
    if (!content || --content->references > 0)
        return;
    for (size_t member = 0; content->tracks && member < content->index.count; member++) {
        struct track *track = &content->tracks[member];
        for (size_t i = 0; i < track->later_count; i++)
            free(track->later[i].sums);
        free(track->later);
        free(track->first.sums);
    }
    free(content->tracks);
    sources_destroy(&content->sources);
    checkpoint_fini(&content->index);
    free(content);
}

void content_own(struct content *content, struct source *source)
{
    source->next = content->sources;
    content->sources = source;
}

static enum status lack_memory(struct error *error)
{
    return failure(error, STATUS_NO_MEMORY, "no memory for a list of tensors");
}

enum status content_place(struct content *content, struct source *const *sources,
                          uint64_t base_bytes, struct error *error)
{
    const struct checkpoint *index = &content->index;
    if (!content->tracks && !(content->tracks = calloc(index->count + 1, sizeof *content->tracks)))
        return lack_memory(error);
    content->size_bytes = index->size_bytes;
    for (size_t member = 0; member < index->count; member++) {
        const struct array *array = &index->arrays[member];
        struct piece *piece = &content->tracks[member].first;
        piece->source = sources[array->file];
        piece->offset_bytes = base_bytes + array->offset_bytes;
        piece->size_bytes = array->size_bytes;
        piece->rows = array->shape.sides[0];
    }
    return STATUS_OK;
}

enum status content_place_in_memory(struct content *content, struct error *error)
{
    struct source *source = source_of_memory(&content->index);
    if (!source)
        return lack_memory(error);
    content_own(content, source);
    return content_place(content, &source, 0, error);
}

enum status content_reserve_sums(struct content *content, struct error *error)
{
    for (size_t member = 0; member < content->index.count; member++) {
        struct piece *piece = &content->tracks[member].first;
        if (piece->size_bytes && !piece->sums &&
            !(piece->sums = malloc(block_count(piece->size_bytes) * sizeof *piece->sums)))
            return lack_memory(error);
    }
    return STATUS_OK;
}

/* The last piece whose number at `field_bytes` is at most `bound`. Such numbers never fall. */
static const struct piece *find_last(const struct track *track, size_t field_bytes, uint64_t bound)
{
    size_t low = 0, high = track->later_count;
    while (low < high) {
        const size_t middle = low + (high - low) / 2;
        if (*(const uint64_t *)((const char *)&track->later[middle] + field_bytes) <= bound)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? &track->later[low - 1] : &track->first;
}

const struct piece *content_last_piece(const struct content *content, size_t member,
                                       uint64_t edition)
{
    return find_last(&content->tracks[member], offsetof(struct piece, edition), edition);
}

struct piece content_piece_at(struct content *content, size_t member, uint64_t offset_bytes)
{
    pthread_mutex_lock(&content->mutex);
    const struct piece piece =
        *find_last(&content->tracks[member], offsetof(struct piece, start_bytes), offset_bytes);
    pthread_mutex_unlock(&content->mutex);
    return piece;
}
