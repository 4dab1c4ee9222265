/* A matrix for tests. Its buffer has guard bytes at both ends, and every byte starts as 0xff, which
 * is NaN in each float type: what is wrongly read spoils a result, and what is wrongly written
 * shows. Like all test data, it ends the program when there is no memory. */
#ifndef TESTS_SUPPORT_SAMPLE_H
#define TESTS_SUPPORT_SAMPLE_H

#include "proto/problem/matrix.h"
#include "tests/support/random.h"

enum layout {
    LAYOUT_ROWS, /* With no gaps. */
    LAYOUT_COLUMNS,
    LAYOUT_PADDED_ROWS, /* Lines start at multiples of 16 bytes, with gaps between. */
    LAYOUT_PADDED_COLUMNS,
    LAYOUT_ODD_ROWS, /* An odd stride, and a base one element off alignment. */
    LAYOUT_ODD_COLUMNS,
    LAYOUT_REVERSED, /* Every stride is negative. */
    LAYOUT_SPREAD,   /* No stride is 1. */
    LAYOUT_OUTPUT_COUNT,

    /* A stride of 0, so for inputs only. */
    LAYOUT_ONE_ROW = LAYOUT_OUTPUT_COUNT,
    LAYOUT_ONE_COLUMN,
    LAYOUT_ONE_GROUP,
    LAYOUT_COUNT
};

struct sample {
    struct matrix matrix;
    unsigned char *buffer; /* NULL in a zeroed sample, which stands for an absent operand. */
    size_t size_bytes;
};

/* Takes the type, groups, rows and columns of `shape`. */
void sample_init(struct sample *sample, const struct matrix *shape, enum layout layout);

/* Takes its strides as well, and starts `skew` elements past a multiple of 256 bytes. */
void sample_init_strided(struct sample *sample, const struct matrix *shape, int64_t skew);

void sample_init_copy(struct sample *sample, const struct sample *original);
void sample_fini(struct sample *sample);

/* A large matrix repeats its rows or its columns with this period, which keeps a reference cheap.
 * It is a prime, so a tile or slice that is out of place still shows. */
enum {
    SAMPLE_PERIOD = 61
};

/* Whole numbers from -3 to 3, whose sums are exact; or else reals from -1 to 1, and for an integer
 * type anything from -128 to 127. The values do not depend on the layout. */
void sample_fill(struct sample *sample, struct random *random, bool whole_numbers);
void sample_fill_periodic(struct sample *sample, struct random *random, bool whole_numbers,
                          bool by_columns);

double sample_get(const struct matrix *matrix, int64_t group, int64_t row, int64_t col);
void sample_set(const struct matrix *matrix, int64_t group, int64_t row, int64_t col, double value);

/* Sets the whole buffer to 0xff again. */
void sample_spoil(struct sample *sample);

/* Whether every byte outside the matrix is still 0xff. */
bool sample_is_guarded(const struct sample *sample);

/* Whether two of one shape and type, in any layouts, hold the same bits. */
bool sample_same_bits(const struct sample *a, const struct sample *b);

/* calloc that does not fail. */
void *sample_allocate(size_t count, size_t size);

#endif
