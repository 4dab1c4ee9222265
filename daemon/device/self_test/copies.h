/* Checks a device's copies against matrix_copy, on random lists of strided matrices. */
#ifndef DAEMON_DEVICE_SELF_TEST_COPIES_H
#define DAEMON_DEVICE_SELF_TEST_COPIES_H

#include "daemon/device/self_test/rig.h"

enum route {
    ROUTE_GATHER,
    ROUTE_REPACK,
    ROUTE_SCATTER,
    ROUTE_UPLOAD,
    ROUTE_DOWNLOAD,
    ROUTE_COUNT
};

enum {
    COPY_LIST_LENGTHS = 6 /* Successive seeds go through this many lengths of list. */
};

const char *route_name(enum route route);

/* Runs the list that `seed` stands for. A wrong byte is STATUS_DEVICE_LOST. */
enum status copies_check(struct rig *rig, enum route route, unsigned seed, struct error *error);

#endif
