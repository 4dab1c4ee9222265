#include "proto/element.h"

#include <string.h>

static const struct traits {
    const char *name;
    size_t size;
    enum element sum, output;
} table[ELEMENT_COUNT] = {
    [ELEMENT_NONE] = {.name = "unknown"},
    [ELEMENT_F16] = {"f16", 2, ELEMENT_F32, ELEMENT_F16},
    [ELEMENT_BF16] = {"bf16", 2, ELEMENT_F32, ELEMENT_BF16},
    [ELEMENT_F32] = {"f32", 4, ELEMENT_F32, ELEMENT_F32},
    [ELEMENT_F64] = {"f64", 8, ELEMENT_F64, ELEMENT_F64},
    [ELEMENT_E4M3] = {"e4m3", 1, ELEMENT_F32, ELEMENT_F32},
    [ELEMENT_E5M2] = {"e5m2", 1, ELEMENT_F32, ELEMENT_F32},
    [ELEMENT_INT8] = {"int8", 1, ELEMENT_INT32, ELEMENT_INT32},
    [ELEMENT_INT32] = {.name = "int32", .size = 4},
    [ELEMENT_INT64] = {.name = "int64", .size = 8},
    [ELEMENT_INT16] = {.name = "int16", .size = 2},
    [ELEMENT_UINT8] = {.name = "uint8", .size = 1},
    [ELEMENT_UINT16] = {.name = "uint16", .size = 2},
    [ELEMENT_UINT32] = {.name = "uint32", .size = 4},
    [ELEMENT_UINT64] = {.name = "uint64", .size = 8},
    [ELEMENT_BOOL] = {.name = "bool", .size = 1},
};

static const struct traits *traits_of(enum element type)
{
    return &table[(unsigned)type < ELEMENT_COUNT ? type : ELEMENT_NONE];
}

size_t element_size(enum element type)
{
    return traits_of(type)->size;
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
