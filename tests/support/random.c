#include "tests/support/random.h"

#include <stdlib.h>

/* SplitMix64. */
uint64_t random_next(struct random *random)
{
    uint64_t bits = random->state += UINT64_C(0x9e3779b97f4a7c15);
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

int64_t random_between(struct random *random, int64_t least, int64_t most)
{
    return least + (int64_t)(random_next(random) % (uint64_t)(most - least + 1));
}

bool random_one_in(struct random *random, int count)
{
    return random_next(random) % (uint64_t)count == 0;
}

double random_real(struct random *random)
{
    return (double)(int64_t)random_next(random) * 0x1p-63;
}

uint64_t random_test_seed(void)
{
    const char *text = getenv("GEMMD_TEST_SEED");
    return text ? strtoull(text, NULL, 0) : 1;
}
