#include "daemon/quantity.h"

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define DIGITS "0123456789"

struct unit {
    const char *name;
    uint64_t factor;
};

struct measure {
    const char *description;
    bool has_fractions;
    const struct unit *units; /* Up to one with no name. */
};

static const struct unit *find_unit(const struct measure *measure, const char *name)
{
    for (const struct unit *unit = measure->units; unit->name; unit++)
        if (strcmp(unit->name, name) == 0)
            return unit;
    return NULL;
}

/* Rounds down, exactly: working from the last digit keeps every step below 10 * factor. */
static uint64_t scale_fraction(const char *digits, size_t count, uint64_t factor)
{
    uint64_t value = 0;
    while (count-- > 0)
        value = (value + (uint64_t)(digits[count] - '0') * factor) / 10;
    return value;
}

static bool scale_whole(const char *digits, size_t count, uint64_t factor, uint64_t *value)
{
    *value = 0;
    for (size_t i = 0; i < count; i++)
        if (__builtin_mul_overflow(*value, 10, value) ||
            __builtin_add_overflow(*value, digits[i] - '0', value))
            return false;
    return !__builtin_mul_overflow(*value, factor, value);
}

static enum status parse(const struct measure *measure, const char *text, uint64_t *value,
                         struct error *error)
{
    const size_t whole_count = strspn(text, DIGITS);
    const bool has_point = measure->has_fractions && text[whole_count] == '.';
    const char *fraction = text + whole_count + has_point;
    const size_t fraction_count = strspn(fraction, DIGITS);
    const char *suffix = fraction + fraction_count;
    const struct unit *unit = find_unit(measure, suffix + strspn(suffix, " "));

    if (whole_count == 0 || !unit || (has_point && (fraction_count == 0 || unit->factor == 1)))
        return failure(error, STATUS_INVALID, "'%s' is not %s", text, measure->description);
    if (!scale_whole(text, whole_count, unit->factor, value) ||
        __builtin_add_overflow(*value, scale_fraction(fraction, fraction_count, unit->factor),
                               value))
        return failure(error, STATUS_INVALID, "%s is too large", text);
    return STATUS_OK;
}

enum status quantity_parse_count(const char *text, uint64_t *count, struct error *error)
{
    static const struct unit units[] = {{"", 1}, {0}};
    static const struct measure measure = {"a whole number", false, units};
    return parse(&measure, text, count, error);
}

enum status quantity_parse_size(const char *text, uint64_t *size_bytes, struct error *error)
{
    static const struct unit units[] = {
        {"", 1},
        {"B", 1},
        {"KiB", UINT64_C(1) << 10},
        {"MiB", UINT64_C(1) << 20},
        {"GiB", UINT64_C(1) << 30},
        {"TiB", UINT64_C(1) << 40},
        {"kB", 1000},
        {"MB", 1000000},
        {"GB", 1000000000},
        {"TB", 1000000000000},
        {0},
    };
    static const struct measure measure = {"a size such as 4096, 64KiB, 1.5GiB, 2GB or unlimited",
                                           true, units};
    if (strcmp(text, "unlimited") != 0)
        return parse(&measure, text, size_bytes, error);
    *size_bytes = UINT64_MAX;
    return STATUS_OK;
}

enum status quantity_parse_time(const char *text, uint64_t *time_ms, struct error *error)
{
    static const struct unit units[] = {
        {"ms", 1}, {"s", 1000}, {"min", 60000}, {"h", 3600000}, {0}};
    static const struct measure measure = {"a time such as 500ms, 30s, 5min or 1h", true, units};
    return parse(&measure, text, time_ms, error);
}
