/* What one client process is asked to do: bf16 products in a closed loop, with B stored n×k. */
#ifndef TESTS_BENCH_WORKER_LOAD_H
#define TESTS_BENCH_WORKER_LOAD_H

#include <stdint.h>

#include "tests/bench/common/process.h"

enum placement {
    WEIGHTS_SHARED,  /* Resident, and the same for every client. A and D are in host memory. */
    WEIGHTS_PRIVATE, /* Resident, and the client's own. */
    ALL_ON_HOST,
    ALL_RESIDENT,
};

enum {
    LOAD_WEIGHTS = 4,
    LOAD_MOST_DEPTH = 8
};

/* A string is NULL or empty when it does not apply. */
struct address {
    const char *endpoint, *key_file, *server_key;
};

struct load {
    int64_t m, n, k;
    enum placement placement;
    int depth;  /* Requests in flight. */
    int client; /* Its number, which chooses its data. */
    struct address address;
    const char *set; /* Holds the shared weights, as tensors "0" and up. */
};

/* How many weights its requests take in turn. */
int load_weights(const struct load *load);

/* In bytes. */
size_t load_a_size(const struct load *load);
size_t load_b_size(const struct load *load);
size_t load_d_size(const struct load *load);

/* Sends the command "load". load_parse reads what follows that word, and points into it. */
void load_send(struct child *worker, const struct load *load);
struct load load_parse(char *fields);

#endif
