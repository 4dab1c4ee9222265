/* Decodes a block of a quantised weight, as proto/problem/coding.h says. */
#ifndef DAEMON_DEVICE_CPU_DECODE_H
#define DAEMON_DEVICE_CPU_DECODE_H

#include "proto/problem/coding.h"

enum {
    DECODE_MOST_COLS = 256
};

/* Gives the values of `b`, in its type and shape, at `room`. Neither side is longer than
 * DECODE_MOST_COLS. */
struct matrix decode_block(const struct coding *coding, const struct matrix *b, void *room);

#endif
