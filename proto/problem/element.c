#include "proto/problem/element.h"

#include <string.h>

static const struct traits {
    const char *name;
    int bits;
    enum element_kind kind;
    enum element sum, output;
} table[ELEMENT_COUNT] = {
    [ELEMENT_NONE] = {.name = "unknown"},
    [ELEMENT_F16] = {"f16", 16, ELEMENT_FLOAT, ELEMENT_F32, ELEMENT_F16},
    [ELEMENT_BF16] = {"bf16", 16, ELEMENT_FLOAT, ELEMENT_F32, ELEMENT_BF16},
    [ELEMENT_F32] = {"f32", 32, ELEMENT_FLOAT, ELEMENT_F32, ELEMENT_F32},
    [ELEMENT_F64] = {"f64", 64, ELEMENT_FLOAT, ELEMENT_F64, ELEMENT_F64},
    [ELEMENT_E4M3] = {"e4m3", 8, ELEMENT_FLOAT, ELEMENT_F32, ELEMENT_F32},
    [ELEMENT_E5M2] = {"e5m2", 8, ELEMENT_FLOAT, ELEMENT_F32, ELEMENT_F32},
    [ELEMENT_INT8] = {"int8", 8, ELEMENT_SIGNED, ELEMENT_INT32, ELEMENT_INT32},
    [ELEMENT_INT32] = {"int32", 32, .kind = ELEMENT_SIGNED},
    [ELEMENT_INT64] = {"int64", 64, .kind = ELEMENT_SIGNED},
    [ELEMENT_INT16] = {"int16", 16, .kind = ELEMENT_SIGNED},
    [ELEMENT_UINT8] = {"uint8", 8, .kind = ELEMENT_UNSIGNED},
    [ELEMENT_UINT16] = {"uint16", 16, .kind = ELEMENT_UNSIGNED},
    [ELEMENT_UINT32] = {"uint32", 32, .kind = ELEMENT_UNSIGNED},
    [ELEMENT_UINT64] = {"uint64", 64, .kind = ELEMENT_UNSIGNED},
    [ELEMENT_BOOL] = {"bool", 8, .kind = ELEMENT_UNSIGNED},
    [ELEMENT_E8M0] = {"e8m0", 8, .kind = ELEMENT_POWER},
    [ELEMENT_E4M3FNUZ] = {"e4m3fnuz", 8, .kind = ELEMENT_FLOAT},
    [ELEMENT_E5M2FNUZ] = {"e5m2fnuz", 8, .kind = ELEMENT_FLOAT},
    [ELEMENT_C64] = {"c64", 64, .kind = ELEMENT_OPAQUE},
    [ELEMENT_E2M1] = {"e2m1", 4, .kind = ELEMENT_OPAQUE},
    [ELEMENT_E2M3] = {"e2m3", 6, .kind = ELEMENT_OPAQUE},
    [ELEMENT_E3M2] = {"e3m2", 6, .kind = ELEMENT_OPAQUE},
};

static const struct traits *traits_of(enum element type)
{
    return &table[(unsigned)type < ELEMENT_COUNT ? type : ELEMENT_NONE];
}

int element_bits(enum element type)
{
    return traits_of(type)->bits;
}

size_t element_size(enum element type)
{
    return (size_t)traits_of(type)->bits / 8;
}

enum element_kind element_kind(enum element type)
{
    return traits_of(type)->kind;
}

const char *element_name(enum element type)
{
    return traits_of(type)->name;
}

enum element element_parse(const char *name)
{
    for (enum element type = ELEMENT_NONE + 1; type < ELEMENT_COUNT; type++)
        if (strcmp(name, table[type].name) == 0)
            return type;
    return ELEMENT_NONE;
}

bool element_is_fp8(enum element type)
{
    return type == ELEMENT_E4M3 || type == ELEMENT_E5M2;
}

enum element element_sum_type(enum element input)
{
    return traits_of(input)->sum;
}

enum element element_default_output(enum element input)
{
    return traits_of(input)->output;
}
