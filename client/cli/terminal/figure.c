#include "client/cli/terminal/figure.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

struct unit {
    const char *name;
    double next; /* How many make the next unit; 0 for the last. */
};

static struct figure scaled(double value, const struct unit *unit)
{
    struct figure figure;
    for (; unit->next > 0 && value >= unit->next; unit++)
        value /= unit->next;
    snprintf(figure.text, sizeof figure.text, "%.*f%s", value < 100 && value != floor(value), value,
             unit->name);
    return figure;
}

struct figure figure_bytes(double bytes)
{
    static const struct unit units[] = {
        {" B", 1024}, {" KiB", 1024}, {" MiB", 1024}, {" GiB", 1024}, {" TiB", 0}};
    return scaled(bytes, units);
}

struct figure figure_count(double count)
{
    static const struct unit units[] = {{"", 1000},  {"k", 1000}, {"M", 1000}, {"G", 1000},
                                        {"T", 1000}, {"P", 1000}, {"E", 0}};
    return scaled(count, units);
}

struct figure figure_seconds(double seconds)
{
    static const struct unit units[] = {{" us", 1000}, {" ms", 1000}, {" s", 60},
                                        {" min", 60},  {" h", 24},    {" days", 0}};
    return scaled(seconds * 1e6, units);
}

struct figure figure_sides(const struct shape *shape)
{
    struct figure figure = {"scalar"};
    char *end = figure.text;
    for (int i = 0; i < shape->rank; i++)
        end += sprintf(end, "%s%" PRId64, i ? "x" : "", shape->sides[i]);
    return figure;
}
