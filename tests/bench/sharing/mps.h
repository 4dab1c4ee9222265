/* A private MPS control daemon. It serves only clients that are given its pipe folder, and changes
 * none of the card's settings. */
#ifndef TESTS_BENCH_SHARING_MPS_H
#define TESTS_BENCH_SHARING_MPS_H

#include "tests/bench/common/process.h"

struct mps {
    struct child keeper;
    char setting[PATH_MAX]; /* For a client's environment. */
};

/* False where MPS is not installed or does not start. Call mps_stop either way, after the clients
 * have ended. */
bool mps_start(struct mps *mps);
void mps_stop(struct mps *mps);

#endif
