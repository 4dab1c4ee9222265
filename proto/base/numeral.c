#include "proto/base/numeral.h"

#include <errno.h>
#include <locale.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define DECIMALS_PER_ONE UINT64_C(10000000000000000000)

static const char *refuse(int cause)
{
    errno = cause;
    return NULL;
}

const char *numeral_whole(const char *text, int base, uint64_t *value)
{
    if (*text < '0' || *text >= '0' + base)
        return refuse(EINVAL);
    char *end;
    errno = 0;
    *value = strtoull(text, &end, base);
    return errno ? NULL : end;
}

static uint64_t scale_decimals(const char *digits, size_t count, uint64_t factor)
{
    char padded[] = "0000000000000000000";
    memcpy(padded, digits, count < strlen(padded) ? count : strlen(padded));
    return (uint64_t)((__uint128_t)strtoull(padded, NULL, 10) * factor / DECIMALS_PER_ONE);
}

const char *numeral_scaled(const char *text, uint64_t factor, uint64_t *value)
{
    uint64_t whole = 0;
    const char *point = *text == '.' ? text : numeral_whole(text, 10, &whole);
    if (!point)
        return NULL;
    const char *decimals = point + (*point == '.');
    const size_t count = strspn(decimals, "0123456789");
    if (point == text && count == 0)
        return refuse(EINVAL);
    if (__builtin_mul_overflow(whole, factor, value) ||
        __builtin_add_overflow(*value, scale_decimals(decimals, count, factor), value))
        return refuse(ERANGE);
    return decimals + count;
}

const char *numeral_real(const char *text, double *value)
{
    /* The C locale is a constant of the library, so this neither allocates nor fails. */
    locale_t plain = newlocale(LC_ALL_MASK, "C", NULL);
    char *end;
    errno = 0;
    *value = strtod_l(text, &end, plain);
    const bool overflowed = errno == ERANGE && isinf(*value);
    freelocale(plain);
    if (end == text)
        return refuse(EINVAL);
    return overflowed ? refuse(ERANGE) : end;
}
