#include "tests/bench/worker/values.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "proto/problem/number.h"

enum {
    PER_WORD = 4,
    CORNERS = 4,
    SAMPLES = 12
};

static uint64_t scramble(uint64_t seed, uint64_t index)
{
    uint64_t x = ((seed << 40) + index + 1) * 0x9e3779b97f4a7c15;
    x = (x ^ x >> 32) * 0xd6e8feb86659fd93;
    return x ^ x >> 32;
}

/* Four values, each with a random sign and mantissa, and a magnitude from 1/8 to 2. */
static uint64_t word_at(uint64_t seed, uint64_t index)
{
    return (scramble(seed, index) & 0x81ff81ff81ff81ff) | 0x3e003e003e003e00;
}

static double value_at(uint64_t seed, int64_t index)
{
    const uint64_t word = word_at(seed, (uint64_t)index / PER_WORD);
    return number_load(ELEMENT_BF16, (const char *)&word + index % PER_WORD * sizeof(uint16_t));
}

static void fill(uint64_t seed, uint16_t *values, size_t size_bytes)
{
    const size_t words = size_bytes / sizeof(uint64_t);
    for (size_t i = 0; i < words; i++) {
        const uint64_t word = word_at(seed, i);
        memcpy(values + i * PER_WORD, &word, sizeof word);
    }
    const uint64_t last = word_at(seed, words);
    memcpy(values + words * PER_WORD, &last, size_bytes % sizeof last);
}

static uint64_t a_seed(const struct load *load, int slot)
{
    return 2 * ((uint64_t)load->client * LOAD_MOST_DEPTH + (uint64_t)slot);
}

static uint64_t b_seed(const struct load *load, int weight)
{
    const uint64_t owner = load->placement == WEIGHTS_SHARED ? 0 : (uint64_t)load->client + 1;
    return 2 * (owner * LOAD_WEIGHTS + (uint64_t)weight) + 1;
}

void values_fill_a(const struct load *load, int slot, uint16_t *a)
{
    fill(a_seed(load, slot), a, load_a_size(load));
}

void values_fill_b(const struct load *load, int weight, uint16_t *b)
{
    fill(b_seed(load, weight), b, load_b_size(load));
}

/* The allowance is for D's rounding, and for a peer that rounds its partial sums. */
static void check_element(const struct load *load, int slot, int weight, const uint16_t *d,
                          int64_t row, int64_t col)
{
    double sum = 0, squares = 0;
    for (int64_t i = 0; i < load->k; i++) {
        const double term = value_at(a_seed(load, slot), row * load->k + i) *
                            value_at(b_seed(load, weight), col * load->k + i);
        sum += term;
        squares += term * term;
    }
    const double got = number_load(ELEMENT_BF16, &d[row * load->n + col]);
    if (!(fabs(got - sum) <= fabs(sum) / 128 + sqrt(squares) / 64))
        die("WRONG: client %d has %g at (%" PRId64 ", %" PRId64 "), not %g", load->client, got, row,
            col, sum);
}

void values_check(const struct load *load, int slot, int weight, const uint16_t *d)
{
    int64_t not_finite = 0;
    for (int64_t i = 0; i < load->m * load->n; i++)
        not_finite += (d[i] & 0x7f80) == 0x7f80;
    if (not_finite > 0)
        die("WRONG: client %d has %" PRId64 " elements that are not finite", load->client,
            not_finite);

    for (int i = 0; i < CORNERS; i++)
        check_element(load, slot, weight, d, i / 2 * (load->m - 1), i % 2 * (load->n - 1));
    static uint64_t drawn;
    for (int i = 0; i < SAMPLES; i++) {
        const int64_t place = (int64_t)(scramble(0, drawn++) % (uint64_t)(load->m * load->n));
        check_element(load, slot, weight, d, place / load->n, place % load->n);
    }
}
