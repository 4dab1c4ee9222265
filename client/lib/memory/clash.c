/* Sorting by address leaves clusters of claims whose ranges meet, and only those need comparing.
 *
 * The columns of one matrix are a single cluster, though, and comparing each pair of thousands
 * would take longer than their products. Bytes that are the same are also the same modulo any
 * period. So a cluster is folded at its longest stride, where such windows come apart, and sorted
 * again.
 */
#include "client/lib/memory/clash.h"

#include <stdlib.h>

#include "proto/problem/overlap.h"

enum {
    AXES = 3
};

static bool is_written(const struct claim *claim)
{
    return operand_traits[claim->operand].written;
}

static void unfold(struct claim *claim)
{
    const struct extent extent = matrix_extent(&claim->matrix);
    claim->first = (uintptr_t)claim->matrix.data + (uint64_t)extent.first;
    claim->end = (uintptr_t)claim->matrix.data + (uint64_t)extent.end;
    claim->folded_axes = 0;
}

static int by_first(const void *a, const void *b)
{
    const uint64_t x = ((const struct claim *)a)->first, y = ((const struct claim *)b)->first;
    return (x > y) - (x < y);
}

static void sort(struct claim *claims, size_t count)
{
    size_t sorted = 1;
    while (sorted < count && claims[sorted - 1].first <= claims[sorted].first)
        sorted++;
    if (sorted < count)
        qsort(claims, count, sizeof *claims, by_first);
}

/* ---- Comparing */

static void note(struct clash *clashes, const struct claim *claim, const struct claim *other,
                 bool doubtful)
{
    if (!clashes[claim->problem].found)
        clashes[claim->problem] =
            (struct clash){true, doubtful, claim->operand, other->operand, other->problem};
}

/* Sorts them by their whole ranges, and sets each one's reach. */
static void line_up(struct claim *claims, size_t count)
{
    for (size_t i = 0; i < count; i++)
        unfold(&claims[i]);
    sort(claims, count);
    uint64_t reach = 0;
    for (size_t i = 0; i < count; i++)
        claims[i].reach = reach = claims[i].end > reach ? claims[i].end : reach;
}

/* The first of a line that reaches past the address. */
static size_t first_past(const struct claim *line, size_t count, uint64_t address)
{
    size_t low = 0;
    while (low < count) {
        const size_t middle = low + (count - low) / 2;
        if (line[middle].reach <= address)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

static void compare(const struct claim *claim, const struct claim *line, size_t count,
                    struct clash *clashes)
{
    for (size_t i = first_past(line, count, claim->first);
         i < count && line[i].first < claim->end && !clashes[claim->problem].found; i++) {
        struct overlap_search search = {0};
        if (line[i].problem == claim->problem ||
            !overlap_between(&search, &claim->matrix, &line[i].matrix))
            continue;
        note(clashes, claim, &line[i], *overlap_doubt(&search));
        note(clashes, &line[i], claim, *overlap_doubt(&search));
    }
}

static void compare_all(struct claim *claims, size_t count, struct clash *clashes)
{
    size_t written = 0; /* They go to the front. */
    for (size_t i = 0; i < count; i++) {
        const struct claim moved = claims[i];
        if (is_written(&moved)) {
            claims[i] = claims[written];
            claims[written++] = moved;
        }
    }
    line_up(claims, written);
    line_up(claims + written, count - written);
    for (size_t i = 0; i < count; i++)
        compare(&claims[i], claims, written, clashes);
    for (size_t i = 0; i < written; i++)
        compare(&claims[i], claims + written, count - written, clashes);
}

/* ---- Folding */

/* 0 for an axis that adds nothing to the range. */
static uint64_t stride_bytes(const struct claim *claim, int axis)
{
    const struct matrix *matrix = &claim->matrix;
    const int64_t counts[AXES] = {matrix->groups, matrix->rows, matrix->cols};
    const int64_t strides[AXES] = {matrix->group_stride, matrix->row_stride, matrix->col_stride};
    if (counts[axis] == 1 || (claim->folded_axes >> axis & 1))
        return 0;
    return (uint64_t)llabs(strides[axis]) * element_size(matrix->type);
}

static uint64_t longest_stride_bytes(const struct claim *claims, size_t count)
{
    uint64_t longest = 0;
    for (size_t i = 0; i < count; i++)
        for (int axis = 0; axis < AXES; axis++)
            if (stride_bytes(&claims[i], axis) > longest)
                longest = stride_bytes(&claims[i], axis);
    return longest;
}

/* Its range, counted from `base` and modulo the period. That may end past the period. */
static struct claim folded(struct claim claim, uint64_t base, uint64_t period)
{
    const int64_t counts[AXES] = {claim.matrix.groups, claim.matrix.rows, claim.matrix.cols};
    uint64_t length = claim.end - claim.first;
    for (int axis = 0; axis < AXES; axis++) {
        const uint64_t stride = stride_bytes(&claim, axis);
        if (stride % period == 0) {
            length -= stride * (uint64_t)(counts[axis] - 1);
            claim.folded_axes |= 1U << axis;
        }
    }
    claim.first = (claim.first - base) % period;
    claim.end = claim.first + length;
    return claim;
}

/* Of a sorted cluster. False, with nothing changed, if a range would wrap round. */
static bool fold(struct claim *claims, size_t count)
{
    const uint64_t base = claims->first, period = longest_stride_bytes(claims, count);
    for (size_t i = 0; i < count; i++)
        if (period == 0 || folded(claims[i], base, period).end > period)
            return false;
    for (size_t i = 0; i < count; i++)
        claims[i] = folded(claims[i], base, period);
    return true;
}

/* ---- Clusters */

/* Of the first cluster of sorted claims. */
static size_t cluster_size(const struct claim *claims, size_t count, bool *has_output)
{
    size_t size = 0;
    for (uint64_t end = claims->end; size < count && claims[size].first < end; size++) {
        end = claims[size].end > end ? claims[size].end : end;
        *has_output |= is_written(&claims[size]);
    }
    return size;
}

static void search(struct claim *claims, size_t count, int folds, struct clash *clashes)
{
    sort(claims, count);
    for (size_t size; count > 0; claims += size, count -= size) {
        bool has_output = false;
        size = cluster_size(claims, count, &has_output);
        if (size == 1 || !has_output)
            continue;
        if (folds < AXES && fold(claims, size))
            search(claims, size, folds + 1, clashes);
        else
            compare_all(claims, size, clashes);
    }
}

void clashes_find(struct claim *claims, size_t count, struct clash *clashes)
{
    uint64_t lowest = UINT64_MAX, highest = 0; /* Round all that is written. */
    for (struct claim *claim = claims; claim < claims + count; claim++) {
        unfold(claim);
        if (is_written(claim)) {
            lowest = claim->first < lowest ? claim->first : lowest;
            highest = claim->end > highest ? claim->end : highest;
        }
    }
    size_t kept = 0; /* A range that wraps round the address space is no memory. */
    for (size_t i = 0; i < count; i++)
        if (claims[i].end > lowest && claims[i].first < highest && claims[i].first < claims[i].end)
            claims[kept++] = claims[i];
    search(claims, kept, 0, clashes);
}
