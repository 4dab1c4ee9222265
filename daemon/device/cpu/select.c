/* The select of pass.h, a row at a time.
 *
 * One sweep finds the newcomers, whose standings beat the worst that is kept, and those are sorted
 * and merged in. Where they are too many, a few more sweeps first find the leading digits of the
 * block's k-th standing. So no order of the scores makes a row slow.
 */
#include "daemon/device/cpu/select.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/base/limits.h"
#include "proto/problem/standing.h"

#define ROOM_FOR(k) (2 * (k) + 64) /* So many newcomers are quicker to sort than to thin out. */

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS
};

struct row {
    const char *scores;
    char *values;
    int64_t *ids;
    int64_t cols, k, first_id;
    int64_t value_stride_bytes, id_stride;
    size_t size_bytes; /* Of a score. */
    bool smallest_first;
};

struct newcomer {
    uint64_t standing;
    int64_t col;
};

/* It lets in every lower standing, and the first `ties` of its own. */
struct bar {
    uint64_t standing;
    int64_t ties;
};

static inline uint64_t standing_at(const struct row *row, const char *score)
{
    uint32_t single;
    uint64_t bits;
    if (row->size_bytes == sizeof single) {
        memcpy(&single, score, sizeof single);
        return standing_of(single, 32, row->smallest_first);
    }
    memcpy(&bits, score, sizeof bits);
    return standing_of(bits, 64, row->smallest_first);
}

static inline const char *score_at(const struct row *row, int64_t col)
{
    return row->scores + col * (int64_t)row->size_bytes;
}

static char *value_at(const struct row *row, int64_t place)
{
    return row->values + place * row->value_stride_bytes;
}

/* Gives how many pass the bar, or -1 if there is no room for them. */
static int64_t collect(const struct row *row, struct bar bar, struct newcomer *newcomers)
{
    int64_t count = 0;
    for (int64_t col = 0; col < row->cols; col++) {
        const uint64_t standing = standing_at(row, score_at(row, col));
        if (standing > bar.standing || (standing == bar.standing && bar.ties-- <= 0))
            continue;
        if (count == ROOM_FOR(row->k))
            return -1;
        newcomers[count++] = (struct newcomer){standing, col};
    }
    return count;
}

/* Counts the standings that start with `prefix` by their next digit, which lies at `shift`. */
static void count_digits(const struct row *row, uint64_t prefix, int shift,
                         int32_t *restrict counts)
{
    for (int64_t col = 0; col < row->cols; col++) {
        const uint64_t leading = standing_at(row, score_at(row, col)) >> shift;
        if (leading / DIGITS == prefix)
            counts[leading % DIGITS]++;
    }
}

/* One that at least k of the block pass, and no more than there is room for. */
static struct bar find_bar(const struct row *row)
{
    uint64_t prefix = 0;
    int64_t below = 0;
    for (int shift = 8 * (int)row->size_bytes - DIGIT_BITS;; shift -= DIGIT_BITS) {
        int32_t counts[DIGITS] = {0};
        count_digits(row, prefix, shift, counts);
        unsigned digit = 0;
        while (below + counts[digit] < row->k)
            below += counts[digit++];
        prefix = prefix * DIGITS + digit;
        if (shift == 0 || below + counts[digit] <= ROOM_FOR(row->k))
            return (struct bar){((prefix + 1) << shift) - 1, ROOM_FOR(row->k) - below};
    }
}

static int compare_newcomers(const void *left, const void *right)
{
    const struct newcomer *a = left, *b = right;
    if (a->standing != b->standing)
        return a->standing < b->standing ? -1 : 1;
    return (int)(a->col - b->col);
}

static void keep(const struct row *row, int64_t place, const char *score, int64_t id)
{
    if (place >= row->k)
        return;
    memcpy(value_at(row, place), score, row->size_bytes);
    row->ids[place * row->id_stride] = id;
}

/* From the worst on, so that what is kept has moved back before its place is taken. It wins a tie,
 * since its ids are lower than any of the block's. */
static void merge(const struct row *row, int64_t kept, const struct newcomer *newcomers,
                  int64_t count)
{
    while (count > 0) {
        const int64_t place = kept + count - 1;
        if (kept > 0 && standing_at(row, value_at(row, kept - 1)) > newcomers[count - 1].standing) {
            kept--;
            keep(row, place, value_at(row, kept), row->ids[kept * row->id_stride]);
        } else {
            const int64_t col = newcomers[--count].col;
            keep(row, place, score_at(row, col), row->first_id + col);
        }
    }
}

static void select_row(const struct row *row)
{
    struct newcomer newcomers[ROOM_FOR(LIMIT_TOPK)];
    const int64_t kept = row->first_id ? row->k : 0;
    const struct bar worst = kept ? (struct bar){standing_at(row, value_at(row, kept - 1)), 0}
                                  : (struct bar){UINT64_MAX, row->cols};
    int64_t count = collect(row, worst, newcomers);
    if (count < 0)
        count = collect(row, find_bar(row), newcomers);
    qsort(newcomers, (size_t)count, sizeof *newcomers, compare_newcomers);
    merge(row, kept, newcomers, MIN(count, row->k));
}

void cpu_select_run(const struct pass *pass)
{
    const size_t size_bytes = element_size(pass->to.type);
    for (int64_t i = 0; i < pass->to.rows; i++)
        select_row(&(struct row){.scores = matrix_window(&pass->from, i, 0, 1, 1).data,
                                 .values = matrix_window(&pass->to, i, 0, 1, 1).data,
                                 .ids = matrix_window(&pass->indices, i, 0, 1, 1).data,
                                 .cols = pass->from.cols,
                                 .k = pass->to.cols,
                                 .first_id = pass->first_id,
                                 .value_stride_bytes = pass->to.col_stride * (int64_t)size_bytes,
                                 .id_stride = pass->indices.col_stride,
                                 .size_bytes = size_bytes,
                                 .smallest_first = pass->smallest_first});
}
