/* A client of the rig's core, with no transport, whose products are packed beforehand. */
#ifndef TESTS_BENCH_CORE_CLIENT_H
#define TESTS_BENCH_CORE_CLIENT_H

#include <stdalign.h>

#include "daemon/io/link/link.h"
#include "tests/unit/core/rig.h"

enum {
    MESSAGES = 8, /* That a client has ready, and sends in turn. */
    MIXED_PROBLEMS = 256,
    MOST_BATCH = 64 /* Problems in a message, as the library sends a long call. */
};

enum load {
    LOAD_PRIVATE, /* A row in a region, by a tensor of the client's own... */
    LOAD_SHARED,  /* ...or by a set's. */
    LOAD_MIXED    /* A long call, where each problem has its own shape and tensors. */
};

/* A message that is packed once, and sent many times with new ids. */
struct packed {
    alignas(max_align_t) uint8_t bytes[MOST_BATCH * 256];
    uint8_t *ids[MOST_BATCH];
    size_t size_bytes, count;
    bool is_records;
};

struct client {
    struct link link;
    struct rig *rig;
    uint64_t last_id, handle, answered_count;
    int open_count;
    unsigned sent_count;
    struct packed products[MESSAGES];
};

void client_open(struct client *client, struct rig *rig, struct links *links, enum load load,
                 bool has_records);

/* Sends products until it has `depth` of them open. */
void client_fill(struct client *client, int depth);

#endif
