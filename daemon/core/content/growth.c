#include "daemon/core/content/growth.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "daemon/core/content/digest.h"

enum {
    SHAPE_TEXT_BYTES = 64
};

/* Such as "f32 [n, 384]", cut short if need be. */
static const char *describe_rows(const struct shape *shape, char text[SHAPE_TEXT_BYTES])
{
    int length = snprintf(text, SHAPE_TEXT_BYTES, "%s [%s", element_name(shape->type),
                          shape->rank ? "n" : "]");
    for (int i = 1; i <= shape->rank && length < SHAPE_TEXT_BYTES; i++)
        length += snprintf(text + length, SHAPE_TEXT_BYTES - (size_t)length,
                           i < shape->rank ? ", %" PRId64 : "]", shape->sides[i % shape->rank]);
    return text;
}

static bool continues(const struct shape *shape, const struct shape *rows)
{
    return shape->type == rows->type && shape->rank == rows->rank && shape->rank > 0 &&
           memcmp(shape->sides + 1, rows->sides + 1, (shape->rank - 1) * sizeof(int64_t)) == 0;
}

static enum status check_rows(const struct content *content, size_t member,
                              const struct array *rows, struct error *error)
{
    struct shape shape = content->index.arrays[member].shape;
    char had[SHAPE_TEXT_BYTES], given[SHAPE_TEXT_BYTES];
    if (!continues(&shape, &rows->shape))
        return failure(error, STATUS_INVALID, "its tensor '%s' is %s, but the rows are %s",
                       rows->name, describe_rows(&shape, had), describe_rows(&rows->shape, given));
    shape.sides[0] =
        content_last_piece(content, member, content->edition)->rows + rows->shape.sides[0];
    if (shape_check(&shape, &(uint64_t){0}, error))
        return failure(error, error->status, "its tensor '%s' would be too large: %s", rows->name,
                       error->message);
    return STATUS_OK;
}

static bool make_room(struct content *content, struct track *track)
{
    if (track->later_count < track->later_capacity)
        return true;
    const size_t capacity = track->later_capacity ? 2 * track->later_capacity : 1;
    pthread_mutex_lock(&content->mutex);
    struct piece *later = realloc(track->later, capacity * sizeof *later);
    if (later) {
        track->later = later;
        track->later_capacity = capacity;
    }
    pthread_mutex_unlock(&content->mutex);
    return later != NULL;
}

enum status growth_prepare(struct content *content, const struct checkpoint *rows,
                           struct error *error)
{
    if (content->size_bytes + rows->size_bytes > (uint64_t)LIMIT_SPAN)
        return failure(error, STATUS_INVALID, "it would have more than 2^48 bytes");
    for (const struct array *added = rows->arrays; added < rows->arrays + rows->count; added++) {
        const struct array *array = checkpoint_find(&content->index, added->name);
        if (!array)
            return failure(error, STATUS_NOT_FOUND, "it has no tensor '%s'", added->name);
        const size_t member = (size_t)(array - content->index.arrays);
        if (check_rows(content, member, added, error))
            return error->status;
        if (!make_room(content, &content->tracks[member]))
            return failure(error, STATUS_NO_MEMORY, "no memory for more rows");
    }
    return STATUS_OK;
}

static void add_piece(struct content *content, size_t member, struct piece *given)
{
    struct track *track = &content->tracks[member];
    const struct piece *last = content_last_piece(content, member, content->edition);
    struct piece piece = *given;
    piece.start_bytes = last->start_bytes + last->size_bytes;
    piece.edition = content->edition;
    piece.rows += last->rows;
    given->sums = NULL;
    pthread_mutex_lock(&content->mutex);
    track->later[track->later_count++] = piece;
    pthread_mutex_unlock(&content->mutex);
}

void growth_commit(struct content *content, struct content *rows)
{
    content->edition++;
    content->later_count += rows->index.count;
    content->size_bytes += rows->size_bytes;
    digest_chain(content->version, rows->version);
    for (size_t i = 0; i < rows->index.count; i++) {
        const struct array *array = checkpoint_find(&content->index, rows->index.arrays[i].name);
        add_piece(content, (size_t)(array - content->index.arrays), &rows->tracks[i].first);
    }
    for (struct source *source; (source = rows->sources);) {
        rows->sources = source->next;
        content_own(content, source);
    }
}
