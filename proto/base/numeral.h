/* Numbers in text, read alike in every locale.
 *
 * Each function reads from the start of `text` and returns where the number ends. It returns NULL
 * if none starts there, with errno EINVAL, or if it is too large, with errno ERANGE. */
#ifndef PROTO_NUMERAL_H
#define PROTO_NUMERAL_H

#include <stdbool.h>
#include <stdint.h>

/* Digits alone, in a base of up to 10. */
const char *numeral_whole(const char *text, int base, uint64_t *value);

/* Digits that may have a point among them, as a count of units of which `factor` make 1. So "1.5"
 * seconds with a factor of 1000 are 1500 ms. It is rounded down, from 19 decimals. */
const char *numeral_scaled(const char *text, uint64_t factor, uint64_t *value);

/* What strtod takes, which includes inf and nan. One too small for a double is 0. */
const char *numeral_real(const char *text, double *value);

/* Whether one of the above found a number, and nothing after it. */
static inline bool numeral_is_all(const char *end)
{
    return end && *end == '\0';
}

#endif
