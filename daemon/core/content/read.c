#include "daemon/core/content/read.h"

#include <string.h>
#include <sys/param.h>

#include "daemon/core/content/digest.h"

/* For whole blocks. */
static enum status read_blocks(const struct piece *piece, uint64_t first_bytes, char *to,
                               uint64_t size_bytes, struct error *error)
{
    struct source *source = piece->source;
    if (source->ops->read(source, piece->offset_bytes + first_bytes, to, size_bytes, error))
        return error->status;
    for (uint64_t at = 0; at < size_bytes; at += BLOCK_BYTES)
        if (digest_block(to + at, MIN(size_bytes - at, BLOCK_BYTES)) !=
            piece->sums[(first_bytes + at) / BLOCK_BYTES])
            return failure(error, STATUS_STORAGE, "its file has been changed or damaged");
    return STATUS_OK;
}

/* Reads from `at` in the piece, and lowers `size_bytes` to what one go has given. */
static enum status read_some(const struct piece *piece, uint64_t at, char *to, uint64_t *size_bytes,
                             struct error *error)
{
    const uint64_t left = piece->size_bytes - at, skip = at % BLOCK_BYTES;
    uint64_t size = *size_bytes = MIN(*size_bytes, MIN(left, READ_BYTES));
    if (piece->source->data) {
        memcpy(to, piece->source->data + piece->offset_bytes + at, size);
        return STATUS_OK;
    }
    if (skip == 0 && (size == left || size >= BLOCK_BYTES)) {
        *size_bytes = size == left ? size : size - size % BLOCK_BYTES;
        return read_blocks(piece, at, to, *size_bytes, error);
    }
    char block[BLOCK_BYTES];
    if (read_blocks(piece, at - skip, block, MIN(skip + left, BLOCK_BYTES), error))
        return error->status;
    *size_bytes = MIN(size, BLOCK_BYTES - skip);
    memcpy(to, block + skip, *size_bytes);
    return STATUS_OK;
}

enum status content_read(struct content *content, size_t member, uint64_t offset_bytes, void *to,
                         uint64_t size_bytes, struct error *error)
{
    for (uint64_t done = 0, count; done < size_bytes; done += count) {
        const struct piece piece = content_piece_at(content, member, offset_bytes + done);
        count = size_bytes - done;
        if (!read_some(&piece, offset_bytes + done - piece.start_bytes, (char *)to + done, &count,
                       error))
            continue;
        piece.source->ops->blame(piece.source, error);
        return failure(error, STATUS_STORAGE, "tensor '%.160s': %s",
                       content->index.arrays[member].name, error->message);
    }
    return STATUS_OK;
}

const char *content_borrow(struct content *content, size_t member, uint64_t offset_bytes,
                           char *scratch, uint64_t size_bytes, struct error *error)
{
    const struct piece piece = content_piece_at(content, member, offset_bytes);
    const uint64_t at = offset_bytes - piece.start_bytes;
    if (piece.source->data && at + size_bytes <= piece.size_bytes)
        return piece.source->data + piece.offset_bytes + at;
    return content_read(content, member, offset_bytes, scratch, size_bytes, error) ? NULL : scratch;
}
