/* MT19937, so that a seed names the same cases here as in any other language. */
#ifndef TESTS_BENCH_COMMON_TWISTER_H
#define TESTS_BENCH_COMMON_TWISTER_H

#include <stdint.h>

enum {
    TWISTER_WORDS = 624
};

struct twister {
    uint32_t words[TWISTER_WORDS];
    unsigned next;
};

void twister_init(struct twister *twister, uint32_t seed);
uint32_t twister_next(struct twister *twister);

#endif
