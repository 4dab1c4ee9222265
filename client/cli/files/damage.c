#include "client/cli/files/damage.h"

#include <math.h>
#include <string.h>

#include "client/cli/terminal/warning.h"
#include "proto/problem/number.h"

static bool survives(double before, double after, enum element_kind kind)
{
    if (kind == ELEMENT_FLOAT)
        return isfinite(before) ? isfinite(after) : isnan(before) || after == before;
    if (kind == ELEMENT_POWER)
        return after == before || isnan(before);
    /* Past 2^53, a double no longer tells which integer it was. */
    return after == before && fabs(before) < 0x1p53;
}

void outcome_convert(struct outcome *outcome, enum element to_type, void *to,
                     enum element from_type, const void *from, size_t count)
{
    const enum element_kind kind = element_kind(to_type);
    const bool wide_integers = from_type == ELEMENT_INT64 || from_type == ELEMENT_UINT64;
    double before[BLOCK_ELEMENTS], after[BLOCK_ELEMENTS];
    number_convert(to_type, to, from_type, from, count);
    number_convert(ELEMENT_F64, before, from_type, from, count);
    number_convert(ELEMENT_F64, after, to_type, to, count);
    for (size_t i = 0; i < count; i++) {
        if (!survives(before[i], after[i], kind) && outcome->lost++ == 0) {
            outcome->first_lost = outcome->count + i;
            outcome->first_lost_value = before[i];
        }
        outcome->zeroed += after[i] == 0 && before[i] != 0;
        if (wide_integers) { /* `before` may itself be rounded. */
            uint64_t back;
            number_store(from_type, &back, after[i]);
            outcome->changed +=
                memcmp(&back, (const char *)from + i * sizeof back, sizeof back) != 0;
        } else {
            outcome->changed += after[i] != before[i] && !isnan(before[i]);
        }
    }
    outcome->count += count;
}

static void tally_add(struct tally *tally, size_t values, const char *name)
{
    tally->values += values;
    if (values > 0 && tally->tensors++ == 0)
        tally->first = name;
}

/* A scale multiplies a whole block of weights, so its error is shared and does not average out. */
static bool is_scale(const char *name)
{
    return strcasestr(name, "scale") || strcasestr(name, "absmax");
}

enum status damage_add(struct damage *damage, const struct array *source, enum element type,
                       const struct outcome *outcome, struct error *error)
{
    if (outcome->lost)
        return failure(
            error, STATUS_INVALID,
            "element %zu%s%s is %.9g, which %s cannot hold (%zu of %zu values do not fit)",
            outcome->first_lost, source->name[0] ? " of " : "", source->name,
            outcome->first_lost_value, element_name(type), outcome->lost, outcome->count);
    const enum element_kind kind = element_kind(source->shape.type);
    damage->converted_values += outcome->count;
    tally_add(&damage->zeroed, outcome->zeroed, source->name);
    if (kind == ELEMENT_SIGNED || kind == ELEMENT_UNSIGNED)
        tally_add(&damage->integers, outcome->changed, source->name);
    else if (is_scale(source->name))
        tally_add(&damage->scales, outcome->changed, source->name);
    return STATUS_OK;
}

void damage_report(const struct damage *damage, enum element type, const char *file)
{
    const struct tally *zeroed = &damage->zeroed, *scales = &damage->scales;
    if (zeroed->tensors == 1 && !zeroed->first[0])
        input_warn(warning_print, file, "%s flushes %zu of %zu values to zero", element_name(type),
                   zeroed->values, damage->converted_values);
    else if (zeroed->tensors)
        input_warn(warning_print, file,
                   "%s flushes %zu of %zu values to zero, in %zu tensor%s, such as %s",
                   element_name(type), zeroed->values, damage->converted_values, zeroed->tensors,
                   zeroed->tensors == 1 ? "" : "s", zeroed->first);
    if (scales->tensors)
        input_warn(warning_print, file, "%s rounds %zu value%s in %zu scale tensor%s, such as %s",
                   element_name(type), scales->values, scales->values == 1 ? "" : "s",
                   scales->tensors, scales->tensors == 1 ? "" : "s", scales->first);
    if (damage->integers.tensors)
        input_warn(warning_print, file, "%s rounds %zu of %zu integers", element_name(type),
                   damage->integers.values, damage->converted_values);
}
