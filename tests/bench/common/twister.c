#include "tests/bench/common/twister.h"

void twister_init(struct twister *twister, uint32_t seed)
{
    uint32_t *words = twister->words;
    words[0] = seed;
    for (uint32_t i = 1; i < TWISTER_WORDS; i++)
        words[i] = 1812433253u * (words[i - 1] ^ words[i - 1] >> 30) + i;
    twister->next = 0;
}

uint32_t twister_next(struct twister *twister)
{
    uint32_t *words = twister->words;
    const unsigned here = twister->next, after = (here + 1) % TWISTER_WORDS;
    const uint32_t joined = (words[here] & 0x80000000u) | (words[after] & 0x7fffffffu);
    uint32_t word = words[(here + 397) % TWISTER_WORDS] ^ joined >> 1 ^ (joined & 1) * 0x9908b0dfu;
    words[here] = word;
    twister->next = after;

    word ^= word >> 11;
    word ^= word << 7 & 0x9d2c5680u;
    word ^= word << 15 & 0xefc60000u;
    return word ^ word >> 18;
}
