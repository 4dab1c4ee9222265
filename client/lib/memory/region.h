/* Memory that is shared with a local daemon. */
#ifndef CLIENT_LIB_MEMORY_REGION_H
#define CLIENT_LIB_MEMORY_REGION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "proto/base/error.h"

/* The library makes none of its own for less than this, and keeps an idle one for so long. */
#define REGION_SMALLEST_BYTES (UINT64_C(256) << 10)
#define REGION_IDLE_NS UINT64_C(5000000000)

struct region {
    uint8_t *data;
    size_t size_bytes;
    uint64_t handle; /* The daemon's. */
    int memfd;       /* -1 if none came. */
};

/* Up to a quarter more, so that sizes which creep upwards do not each make a region. */
uint64_t region_generous_bytes(uint64_t size_bytes);

/* Sets `data`, from the other members. It closes the memfd if it fails. */
enum status region_map(struct region *region, struct error *error);

/* Makes it private memory with the same address and contents, no handle and no memfd. With
 * `isolate` it is also proof against what the daemon may still write. */
void region_detach(struct region *region, bool isolate);

#endif
