/* What every check works with: a device, and an arena of its memory with two images on the host.
 *
 * A check lays its matrices out in `before`, uploads it, runs a launch, and downloads into `after`.
 * Every byte that belongs to no matrix is POISON, so a stray read spoils a result and a stray write
 * shows.
 */
#ifndef DAEMON_DEVICE_SELF_TEST_RIG_H
#define DAEMON_DEVICE_SELF_TEST_RIG_H

#include "daemon/device/device.h"

enum {
    RIG_ARENA_BYTES = 48 << 20,
    POISON = 0xff /* A NaN in every floating type. */
};

struct rig {
    struct device *device;
    char *memory;         /* On the device. */
    char *before, *after; /* Pinned. */
    size_t used_bytes;
    struct ragged_fault *fault; /* Pinned. */
    uint64_t started[LANE_COUNT];
    bool broken; /* The device has failed or hung, and must be left alone. */
};

/* `device` has had no launch yet, and outlives the rig. */
enum status rig_init(struct rig *rig, struct device *device, struct error *error);
void rig_fini(struct rig *rig);

/* Empties the arena. */
void rig_clear(struct rig *rig);

/* Gives `matrix` a place in the device's arena, between guards, with its lowest byte `skew_bytes`
 * past a multiple of 256. */
void rig_place(struct rig *rig, struct matrix *matrix, size_t skew_bytes);

/* The same matrix in an image of the arena. */
struct matrix rig_view(const struct rig *rig, char *image, const struct matrix *matrix);

/* Each waits for the device, and fails if it is lost or hangs. */
enum status rig_run(struct rig *rig, enum lane lane, const struct stage *stage,
                    struct error *error);
enum status rig_upload(struct rig *rig, struct error *error);
enum status rig_download(struct rig *rig, struct error *error);

/* The offset of the first byte in which two images differ, or -1. */
int64_t rig_difference(const struct rig *rig, const char *one, const char *other);

/* Well-mixed bits, so that a value can depend on its place and on nothing else. */
static inline uint64_t scramble(uint64_t seed, uint64_t index)
{
    uint64_t bits = (seed ^ seed >> 29) * 0xbf58476d1ce4e5b9U + (index + 1) * 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 32) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* The address of an element of a matrix on the host. */
static inline void *element_of(const struct matrix *matrix, int64_t group, int64_t row, int64_t col)
{
    const int64_t index =
        group * matrix->group_stride + row * matrix->row_stride + col * matrix->col_stride;
    return (char *)matrix->data + index * (int64_t)element_size(matrix->type);
}

#endif
