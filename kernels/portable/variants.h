/* The numbering of the portable variants, which the planning and the launching share: each kind of
 * arithmetic has a large tile and a small one. */
#ifndef KERNELS_PORTABLE_VARIANTS_H
#define KERNELS_PORTABLE_VARIANTS_H

enum portable_kind {
    PORTABLE_BF16,
    PORTABLE_F16,
    PORTABLE_FP8,
    PORTABLE_INT8,
    PORTABLE_TF32,
    PORTABLE_F32,
    PORTABLE_F64,
    PORTABLE_KIND_COUNT
};

/* A variant's number is kind * PORTABLE_SIZE_COUNT + size. */
enum portable_size {
    PORTABLE_LARGE,
    PORTABLE_SMALL,
    PORTABLE_SIZE_COUNT
};

enum {
    PORTABLE_VARIANT_COUNT = PORTABLE_KIND_COUNT * PORTABLE_SIZE_COUNT,
    PORTABLE_LARGE_ROWS = 128,
    PORTABLE_LARGE_COLS = 128,
    PORTABLE_SMALL_ROWS = 32,
    PORTABLE_SMALL_COLS = 64
};

#endif
