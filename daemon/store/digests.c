#include "daemon/store/digests.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <xxhash.h>

#include "proto/files/input.h"
#include "proto/files/output.h"
#include "proto/problem/listing.h"

static uint64_t sums_bytes(const struct array *array)
{
    return block_count(array->size_bytes) * sizeof(uint64_t);
}

uint64_t digest_bytes(const struct checkpoint *index)
{
    uint64_t size_bytes = VERSION_DIGITS;
    for (size_t i = 0; i < index->count; i++)
        size_bytes += sums_bytes(&index->arrays[i]);
    return size_bytes;
}

void digest_encode(const struct content *content, char *to)
{
    to = mempcpy(to, content->version, VERSION_DIGITS);
    for (size_t i = 0; i < content->index.count; i++)
        if (content->tracks[i].first.sums)
            to = mempcpy(to, content->tracks[i].first.sums, sums_bytes(&content->index.arrays[i]));
}

enum status digest_decode(struct content *content, const char *from, struct error *error)
{
    if (content_reserve_sums(content, error))
        return error->status;
    memcpy(content->version, from, VERSION_DIGITS);
    from += VERSION_DIGITS;
    for (size_t i = 0; i < content->index.count; i++) {
        const uint64_t size_bytes = sums_bytes(&content->index.arrays[i]);
        if (size_bytes)
            memcpy(content->tracks[i].first.sums, from, size_bytes);
        from += size_bytes;
    }
    return STATUS_OK;
}

/* What follows the digest in its file. */
static uint64_t check_of(uint64_t stamp, const struct content *content, const char *digest,
                         uint64_t size_bytes)
{
    for (size_t i = 0; i < content->index.count; i++) {
        const struct array *array = &content->index.arrays[i];
        const uint64_t place[] = {array->file, content->tracks[i].first.offset_bytes};
        char entry[LISTING_ENTRY_BYTES + sizeof place];
        const char *end =
            mempcpy(listing_write(entry, array->name, &array->shape), place, sizeof place);
        stamp = XXH3_64bits_withSeed(entry, (size_t)(end - entry), stamp);
    }
    return XXH3_64bits_withSeed(digest, size_bytes, stamp);
}

void digest_save(const char *path, uint64_t stamp, const struct content *content)
{
    const uint64_t size_bytes = digest_bytes(&content->index);
    char *digest = malloc(size_bytes);
    const int fd = digest ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : -1;
    if (fd >= 0) {
        digest_encode(content, digest);
        const uint64_t check = check_of(stamp, content, digest, size_bytes);
        if (!descriptor_write(fd, digest, size_bytes) ||
            !descriptor_write(fd, &check, sizeof check))
            unlink(path);
        close(fd);
    }
    free(digest);
}

bool digest_recall(const char *path, uint64_t stamp, struct content *content)
{
    const uint64_t size_bytes = digest_bytes(&content->index);
    struct input input;
    struct error ignored;
    char *digest = NULL;
    uint64_t check;
    if (input_open(&input, path, &ignored))
        return false;
    const bool is_recalled = !input_read(&input, size_bytes, &check, sizeof check, &ignored) &&
                             !input_read_text(&input, 0, size_bytes, &digest, &ignored) &&
                             check == check_of(stamp, content, digest, size_bytes) &&
                             !digest_decode(content, digest, &ignored);
    free(digest);
    input_close(&input);
    return is_recalled;
}
