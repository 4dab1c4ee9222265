/* The module that carries products to the daemon. It holds a copy of libgemmd, since the state of
 * the program's own would mix the workers' descriptors with the program's. For the same reason
 * the copy takes no part in a fork: a child that offloads loads the module anew.
 *
 * Only workers may call these, several at once. They never touch the program's memory. */
#ifndef CLIENT_BLAS_OFFLOAD_COURIER_H
#define CLIENT_BLAS_OFFLOAD_COURIER_H

#include "client/blas/product/cargo.h"
#include "client/blas/product/rule.h"
#include "proto/base/error.h"

enum {
    TRAY_BYTES = 8 << 20,
    TRAYS = 2
};

/* The memory on which pieces of a tensor travel. A region takes a millisecond a MiB to make, so
 * it is small, leaves out what the call would not reach, and is kept for later calls. */
struct trays {
    char *data;
    size_t size_bytes;
    bool is_shared;
};

/* What a call has while it is offloaded. */
struct berth {
    uint64_t tensor;
    struct trays trays;
};

struct courier {
    /* These two connect if need be. */
    enum status (*find_reach)(enum reach *reach, struct error *error);
    enum status (*open)(const struct cargo *cargo, struct berth *berth, struct error *error);

    enum status (*write)(const struct berth *berth, struct piece piece, struct error *error);
    enum status (*multiply)(const struct berth *berth, const struct cargo *cargo,
                            struct error *error);
    enum status (*read)(const struct berth *berth, struct piece piece, struct error *error);

    /* After `open`, even if that failed. `status` is that of the berth's last use. */
    void (*release)(const struct berth *berth, enum status status);

    /* When nothing else runs. */
    void (*close)(void);
};

extern const struct courier gemmd_blas_courier __attribute__((visibility("default")));

#endif
