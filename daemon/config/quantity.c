#include "daemon/config/quantity.h"

#include <errno.h>
#include <stddef.h>
#include <string.h>

#include "proto/base/numeral.h"

struct unit {
    const char *name;
    uint64_t factor;
};

struct measure {
    const char *description;
    const struct unit *units; /* Up to one with no name. */
};

static const struct unit *find_unit(const struct measure *measure, const char *name)
{
    for (const struct unit *unit = measure->units; unit->name; unit++)
        if (strcmp(unit->name, name) == 0)
            return unit;
    return NULL;
}

static enum status parse(const struct measure *measure, const char *text, uint64_t *value,
                         struct error *error)
{
    const char *suffix = text + strspn(text, "0123456789.");
    const struct unit *unit = find_unit(measure, suffix + strspn(suffix, " "));
    const char *end = NULL;
    errno = EINVAL;
    if (unit && suffix > text && text[0] != '.' && suffix[-1] != '.')
        end = unit->factor == 1 ? numeral_whole(text, 10, value)
                                : numeral_scaled(text, unit->factor, value);
    if (!end && errno == ERANGE)
        return failure(error, STATUS_INVALID, "%s is too large", text);
    if (end != suffix)
        return failure(error, STATUS_INVALID, "'%s' is not %s", text, measure->description);
    return STATUS_OK;
}

enum status quantity_parse_count(const char *text, uint64_t *count, struct error *error)
{
    static const struct unit units[] = {{"", 1}, {0}};
    static const struct measure measure = {"a whole number", units};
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
                                           units};
    if (strcmp(text, "unlimited") != 0)
        return parse(&measure, text, size_bytes, error);
    *size_bytes = UINT64_MAX;
    return STATUS_OK;
}

enum status quantity_parse_time(const char *text, uint64_t *time_ms, struct error *error)
{
    static const struct unit units[] = {
        {"ms", 1}, {"s", 1000}, {"min", 60000}, {"h", 3600000}, {0}};
    static const struct measure measure = {"a time such as 500ms, 30s, 5min or 1h", units};
    return parse(&measure, text, time_ms, error);
}
