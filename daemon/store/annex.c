#include "daemon/store/annex.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <xxhash.h>

#include "daemon/core/content/digest.h"
#include "daemon/core/content/growth.h"
#include "daemon/core/content/read.h"
#include "daemon/store/digests.h"
#include "proto/problem/listing.h"

/* It lies at a multiple of its size, and so within one sector. All zeros mean no records. */
struct mark {
    uint64_t end_bytes, check;
};

/* It is followed by a listing and a digest, which `check` covers too, and then by the rows. */
struct head {
    uint64_t check;
    uint64_t count, listing_bytes, digest_bytes, data_bytes;
};

static uint64_t mark_offset(const struct annex *annex)
{
    return roundup(annex->start_bytes, sizeof(struct mark));
}

static uint64_t next_record(const struct annex *annex)
{
    return MAX(annex->end_bytes, mark_offset(annex) + sizeof(struct mark));
}

static struct mark mark_of(uint64_t end_bytes)
{
    return (struct mark){end_bytes, XXH3_64bits(&end_bytes, sizeof end_bytes)};
}

static struct head head_of(const struct checkpoint *rows)
{
    struct head head = {0, rows->count, 0, digest_bytes(rows), rows->size_bytes};
    for (size_t i = 0; i < rows->count; i++)
        head.listing_bytes += listing_entry_bytes(rows->arrays[i].name, rows->arrays[i].shape.rank);
    return head;
}

static uint64_t label_bytes(const struct head *head)
{
    return sizeof *head + head->listing_bytes + head->digest_bytes;
}

static uint64_t check_of(const struct head *label, uint64_t offset_bytes)
{
    return XXH3_64bits_withSeed(&label->count, label_bytes(label) - sizeof label->check,
                                offset_bytes);
}

uint64_t annex_end_with(const struct annex *annex, const struct checkpoint *rows)
{
    const struct head head = head_of(rows);
    return next_record(annex) + label_bytes(&head) + head.data_bytes;
}

static enum status copy_piece(const struct piece *piece, char *buffer, struct file *file,
                              uint64_t offset_bytes, struct error *error)
{
    struct source *source = piece->source;
    for (uint64_t done = 0; done < piece->size_bytes; done += READ_BYTES) {
        const uint64_t size = MIN(piece->size_bytes - done, READ_BYTES);
        if (source->ops->read(source, piece->offset_bytes + done, buffer, size, error) ||
            file_write(file, offset_bytes + done, buffer, size, error))
            return error->status;
    }
    return STATUS_OK;
}

/* In the order of the names, which is that of the listing. */
static enum status move_rows(struct content *rows, struct file *file, uint64_t base_bytes,
                             struct error *error)
{
    char *buffer = malloc(MIN(rows->size_bytes + 1, READ_BYTES));
    enum status status = buffer ? STATUS_OK : failure(error, STATUS_NO_MEMORY, "no memory");
    for (uint64_t i = 0, offset_bytes = 0; i < rows->index.count && !status; i++) {
        status = copy_piece(&rows->tracks[i].first, buffer, file, base_bytes + offset_bytes, error);
        rows->index.arrays[i].offset_bytes = offset_bytes;
        offset_bytes += rows->index.arrays[i].size_bytes;
    }
    free(buffer);
    sources_destroy(&rows->sources);
    return status ? status
                  : content_place(rows, &(struct source *){&file->source}, base_bytes, error);
}

static enum status write_record(struct file *file, uint64_t offset_bytes, struct content *rows,
                                struct error *error)
{
    const struct head head = head_of(&rows->index);
    if (move_rows(rows, file, offset_bytes + label_bytes(&head), error) ||
        digest_content(rows, NULL, error))
        return error->status;
    struct head *label = malloc(label_bytes(&head));
    if (!label)
        return failure(error, STATUS_NO_MEMORY, "no memory");
    char *at = mempcpy(label, &head, sizeof head);
    for (size_t i = 0; i < rows->index.count; i++)
        at = listing_write(at, rows->index.arrays[i].name, &rows->index.arrays[i].shape);
    digest_encode(rows, at);
    label->check = check_of(label, offset_bytes);
    const enum status status = file_write(file, offset_bytes, label, label_bytes(&head), error);
    free(label);
    return status ? status : file_sync(file, error);
}

static enum status write_mark(const struct annex *annex, struct file *file, uint64_t end_bytes,
                              struct error *error)
{
    const struct mark mark = end_bytes > annex->start_bytes ? mark_of(end_bytes) : (struct mark){0};
    return file_write(file, mark_offset(annex), &mark, sizeof mark, error);
}

/* Until the old mark is known to be on the disk, the record must stay whole. */
enum status annex_append(struct annex *annex, struct file *file, struct content *rows,
                         bool *changed, struct error *error)
{
    const uint64_t end_bytes = annex_end_with(annex, &rows->index);
    struct error ignored;
    if (write_record(file, next_record(annex), rows, error) ||
        write_mark(annex, file, end_bytes, error)) {
        file_cut(file, annex->end_bytes, &ignored);
        return error->status;
    }
    const enum status status = file_sync(file, error);
    *changed = !status || write_mark(annex, file, annex->end_bytes, &ignored);
    if (*changed)
        annex->end_bytes = end_bytes;
    return status;
}

static enum status replay_rows(const struct head *label, struct file *file, uint64_t offset_bytes,
                               struct content *content, struct error *error)
{
    const char *listing = (const char *)(label + 1);
    struct content *rows =
        content_create(&(struct checkpoint){.size_bytes = label->data_bytes,
                                            .listing_bytes = label->listing_bytes,
                                            .listed_count = label->count});
    if (!rows)
        return failure(error, STATUS_NO_MEMORY, "no memory");
    enum status status = listing_read(&rows->index, listing, error);
    if (!status && digest_bytes(&rows->index) != label->digest_bytes)
        status = failure(error, STATUS_INVALID, "its digest has the wrong size");
    if (!status && (content_place(rows, &(struct source *){&file->source}, offset_bytes, error) ||
                    digest_decode(rows, listing + label->listing_bytes, error) ||
                    growth_prepare(content, &rows->index, error)))
        status = error->status;
    if (!status)
        growth_commit(content, rows);
    content_drop(rows);
    return status;
}

/* Moves `at` past the record. */
static enum status replay_record(struct file *file, const struct input *input, uint64_t *at,
                                 struct content *content, struct error *error)
{
    struct head head;
    char *label;
    if (input_read(input, *at, &head, sizeof head, error))
        return error->status;
    if (head.listing_bytes > (uint64_t)LIMIT_UNPAGED_TENSORS * LISTING_ENTRY_BYTES ||
        head.data_bytes > input->size_bytes ||
        head.digest_bytes > VERSION_DIGITS + head.data_bytes / 1024 + head.listing_bytes)
        return failure(error, STATUS_INVALID, "its sizes make no sense");
    if (input_read_text(input, *at, label_bytes(&head), &label, error))
        return error->status;
    const enum status status =
        head.check == check_of((struct head *)label, *at)
            ? replay_rows((struct head *)label, file, *at + label_bytes(&head), content, error)
            : failure(error, STATUS_INVALID, "it does not match its checksum");
    free(label);
    *at += label_bytes(&head) + head.data_bytes;
    return status;
}

enum status annex_replay(struct annex *annex, struct file *file, const struct input *input,
                         struct content *content, struct error *error)
{
    struct mark mark = {0};
    uint64_t at = next_record(annex);
    if (input->size_bytes >= at && input_read(input, mark_offset(annex), &mark, sizeof mark, error))
        return error->status;
    if (mark.end_bytes == 0 && mark.check == 0)
        return STATUS_OK;
    if (mark.check != mark_of(mark.end_bytes).check)
        return failure(error, STATUS_INVALID,
                       "the mark of its appends does not match its checksum");
    if (mark.end_bytes > input->size_bytes)
        return failure(error, STATUS_INVALID,
                       "the file is cut short: it has %" PRIu64 " bytes of %" PRIu64,
                       input->size_bytes, mark.end_bytes);
    while (at < mark.end_bytes)
        if (replay_record(file, input, &at, content, error))
            return failure(error, error->status, "append %" PRIu64 ": %s", content->edition + 1,
                           error->message);
    annex->end_bytes = at;
    return STATUS_OK;
}
