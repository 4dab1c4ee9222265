#include "daemon/core/memory/conveyor.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "daemon/core/content/read.h"

/* A repack is made in host memory, so that the device never holds both forms. Each band of a
 * transposed one may have to read the whole view, so a band is large. */
enum {
    BAND_BYTES = 64 << 20
};

/* A part of a repack. Its matrices have no addresses, but these offsets. */
struct part {
    struct matrix to, from;
    int64_t to_bytes, from_bytes;
};

struct repacking {
    const struct conveyor *conveyor;
    char *target, *band, *scratch;
    struct error *error;
};

static enum status lack_memory(struct error *error)
{
    return failure(error, STATUS_NO_MEMORY, "the daemon has no memory to copy it through");
}

static enum status write_device(struct device *device, char *to, const char *from,
                                uint64_t size_bytes, struct error *error)
{
    if (device->ops->write(device, to, from, size_bytes))
        return STATUS_OK;
    return failure(error, STATUS_NO_MEMORY, "the device did not take it");
}

enum status conveyor_copy(const struct conveyor *conveyor, char *to, uint64_t offset_bytes,
                          uint64_t size_bytes, struct error *error)
{
    char *scratch = malloc(MIN(size_bytes + 1, READ_BYTES));
    enum status status = scratch ? STATUS_OK : lack_memory(error);
    for (uint64_t done = 0; done < size_bytes && !status; done += READ_BYTES) {
        const uint64_t size = MIN(size_bytes - done, READ_BYTES);
        const char *from = content_borrow(conveyor->content, conveyor->member, offset_bytes + done,
                                          scratch, size, error);
        status =
            from ? write_device(conveyor->device, to + done, from, size, error) : error->status;
    }
    free(scratch);
    return status;
}

static uint64_t span_bytes(const struct matrix *matrix)
{
    const struct extent extent = matrix_extent(matrix);
    return (uint64_t)(extent.end - extent.first);
}

/* Keeps `count` of an axis, from `first`. Gives the bytes by which that moves the matrix's start.
 */
static int64_t narrow(struct matrix *matrix, int axis, int64_t first, int64_t count)
{
    int64_t *const sides[] = {&matrix->groups, &matrix->rows, &matrix->cols};
    const int64_t strides[] = {matrix->group_stride, matrix->row_stride, matrix->col_stride};
    *sides[axis] = count;
    return first * strides[axis] * (int64_t)element_size(matrix->type);
}

/* Cuts the part across the axis along which `side`, one of its two, reaches furthest. */
static void halve(const struct part *part, const struct matrix *side, struct part halves[2])
{
    const int64_t sides[] = {side->groups, side->rows, side->cols};
    const int64_t strides[] = {side->group_stride, side->row_stride, side->col_stride};
    int axis = 0;
    for (int other = 1; other < 3; other++)
        if ((sides[other] - 1) * labs(strides[other]) > (sides[axis] - 1) * labs(strides[axis]))
            axis = other;
    const int64_t cuts[] = {0, sides[axis] / 2, sides[axis]};
    for (int i = 0; i < 2; i++) {
        halves[i] = *part;
        halves[i].to_bytes += narrow(&halves[i].to, axis, cuts[i], cuts[i + 1] - cuts[i]);
        halves[i].from_bytes += narrow(&halves[i].from, axis, cuts[i], cuts[i + 1] - cuts[i]);
    }
}

/* Into the band. */
static bool gather(const struct repacking *repacking, struct part part)
{
    if (span_bytes(&part.from) > READ_BYTES) {
        struct part halves[2];
        halve(&part, &part.from, halves);
        return gather(repacking, halves[0]) && gather(repacking, halves[1]);
    }
    const int64_t first = matrix_extent(&part.from).first;
    const char *data = content_borrow(repacking->conveyor->content, repacking->conveyor->member,
                                      (uint64_t)(part.from_bytes + first), repacking->scratch,
                                      span_bytes(&part.from), repacking->error);
    if (!data)
        return false;
    part.from.data = (char *)data - first;
    part.to.data = repacking->band + part.to_bytes;
    matrix_copy(&part.to, &part.from);
    return true;
}

static bool send_bands(const struct repacking *repacking, struct part part)
{
    const uint64_t size_bytes = span_bytes(&part.to);
    if (size_bytes > BAND_BYTES) {
        struct part halves[2];
        halve(&part, &part.to, halves);
        return send_bands(repacking, halves[0]) && send_bands(repacking, halves[1]);
    }
    char *to = repacking->target + part.to_bytes;
    part.to_bytes = 0;
    memset(repacking->band, 0, size_bytes);
    return gather(repacking, part) && !write_device(repacking->conveyor->device, to,
                                                    repacking->band, size_bytes, repacking->error);
}

enum status conveyor_repack(const struct conveyor *conveyor, const struct copy *copy,
                            int64_t offset_bytes, struct error *error)
{
    if (matrix_is_empty(&copy->to))
        return STATUS_OK;
    const uint64_t band_bytes = MIN(span_bytes(&copy->to), BAND_BYTES);
    char *band = malloc(band_bytes + MIN(span_bytes(&copy->from), READ_BYTES));
    if (!band)
        return lack_memory(error);
    const struct repacking repacking = {conveyor, copy->to.data, band, band + band_bytes, error};
    const bool is_done =
        send_bands(&repacking, (struct part){copy->to, copy->from, 0, offset_bytes});
    free(band);
    return is_done ? STATUS_OK : error->status;
}
