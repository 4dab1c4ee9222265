/* The magnitudes of IEEE numbers are in the order of their bits, so this needs only integers. */
#include "client/blas/product/range.h"

#include <float.h>
#include <stdatomic.h>
#include <string.h>

#include "client/blas/product/sheet.h"
#include "proto/base/list.h"

/* Powers of two. The magnitudes of a factor, zeros and quiet NaNs aside, are at least the first and
 * under the second. So is 1, so that a product's range holds those of its partial products. */
struct range {
    int low, high;
};

struct format {
    int digits, max_exponent;
};

static struct format format_of(size_t real_bytes)
{
    return real_bytes == sizeof(float) ? (struct format){FLT_MANT_DIG, FLT_MAX_EXP}
                                       : (struct format){DBL_MANT_DIG, DBL_MAX_EXP};
}

static inline uint64_t magnitude_at(const char *element, size_t real_bytes)
{
    uint32_t narrow;
    uint64_t wide;
    if (real_bytes == sizeof narrow) {
        memcpy(&narrow, element, sizeof narrow);
        return narrow & INT32_MAX;
    }
    memcpy(&wide, element, sizeof wide);
    return wide & INT64_MAX;
}

/* Finds the least and the most of a matrix's magnitudes. */
struct survey {
    struct pass pass;
    struct sheet sheet;
    _Atomic uint64_t least, most;
};

static void widen(struct survey *survey, uint64_t least, uint64_t most)
{
    for (uint64_t seen = survey->least; least < seen;)
        atomic_compare_exchange_weak(&survey->least, &seen, least);
    for (uint64_t seen = survey->most; most > seen;)
        atomic_compare_exchange_weak(&survey->most, &seen, most);
}

static void survey_band(struct pass *pass, int64_t first, int64_t end)
{
    struct survey *survey = container_of(pass, struct survey, pass);
    const struct sheet *sheet = &survey->sheet;
    const size_t real_bytes = sheet->real_bytes;
    struct format format = format_of(real_bytes);
    uint64_t quiet_nan = (4 * (uint64_t)format.max_exponent - 1) << (format.digits - 2);
    uint64_t least = survey->least, most = survey->most;
    for (int64_t row = first; row < end; row++) {
        const char *line = sheet->data + (size_t)row * sheet->pitch_bytes;
        const struct span used = sheet_row(sheet, row);
        for (size_t at = used.first; at < used.end; at += real_bytes) {
            uint64_t bits = magnitude_at(line + at, real_bytes);
            /* Both are seldom true, however the zeros lie: those wrap around. */
            if (__builtin_expect(bits - 1 < least - 1, false))
                least = bits;
            if (__builtin_expect(bits > most, false) && bits < quiet_nan)
                most = bits;
        }
    }
    widen(survey, least, most);
}

static struct range range_of(struct sheet sheet, pass_runner *run)
{
    struct format format = format_of(sheet.real_bytes);
    int shift = format.digits - 1, bias = format.max_exponent - 1;
    uint64_t one = (uint64_t)bias << shift;
    struct survey survey = {{survey_band, sheet.rows, sheet.row_bytes}, sheet, one, one};
    run(&survey.pass);
    return (struct range){(int)(survey.least >> shift) - bias,
                          (int)(survey.most >> shift) - bias + 1};
}

static struct range range_of_scalar(double _Complex value, pass_runner *run)
{
    return range_of((struct sheet){(char *)&value, 1, sizeof(double), sizeof value, 0, 0}, run);
}

static struct range times(struct range left, struct range right)
{
    return (struct range){left.low + right.low, left.high + right.high};
}

/* There is room above for rounding and two more additions, and below for a term's last digits,
 * which are what a cancellation leaves. */
static bool fits(struct range range, struct format format)
{
    return range.high + 2 < format.max_exponent &&
           range.low - format.digits > 2 - format.max_exponent;
}

/* A part of a complex product is a sum of two real ones. */
bool range_is_safe(const struct gemm *gemm, pass_runner *run)
{
    const struct gemm_traits *traits = &gemm_traits[gemm->kind];
    const struct format format = format_of(traits->real_bytes);
    const struct sheet a = sheet_of_a(gemm), b = sheet_of_b(gemm);
    const struct range left = range_of(a, run);
    const struct range terms = times(left, sheet_equals(&a, &b) ? left : range_of(b, run));
    const double count = (double)gemm->k * traits->parts * traits->parts;
    const struct range sums = times(terms, range_of_scalar(count, run));
    if (!fits(times(sums, range_of_scalar(gemm->alpha, run)), format))
        return false;
    return gemm->beta == 0 ||
           fits(times(range_of(sheet_of_c(gemm), run), range_of_scalar(gemm->beta, run)), format);
}
