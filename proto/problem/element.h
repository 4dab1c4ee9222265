/* The types of a matrix's elements. */
#ifndef PROTO_ELEMENT_H
#define PROTO_ELEMENT_H

#include <stdbool.h>
#include <stddef.h>

/* The numbers are those of gemmd.proto and gemmd.h. Types after ELEMENT_INT64 are only stored:
 * real checkpoints hold them, and no product takes them. */
enum element {
    ELEMENT_NONE,
    ELEMENT_F16,
    ELEMENT_BF16,
    ELEMENT_F32,
    ELEMENT_F64,
    ELEMENT_E4M3,
    ELEMENT_E5M2,
    ELEMENT_INT8,
    ELEMENT_INT32,
    ELEMENT_INT64,
    ELEMENT_INT16,
    ELEMENT_UINT8,
    ELEMENT_UINT16,
    ELEMENT_UINT32,
    ELEMENT_UINT64,
    ELEMENT_BOOL,
    ELEMENT_E8M0,
    ELEMENT_E4M3FNUZ,
    ELEMENT_E5M2FNUZ,
    ELEMENT_C64,
    ELEMENT_E2M1,
    ELEMENT_E2M3,
    ELEMENT_E3M2,
    ELEMENT_COUNT
};

/* 0 for ELEMENT_NONE and for a number that names no type. */
int element_bits(enum element type);

/* In bytes; also 0 for the packed types, whose elements are less than a byte. */
size_t element_size(enum element type);

enum element_kind {
    ELEMENT_OPAQUE, /* Complex, packed or unknown: the host does not read it as a number. */
    ELEMENT_FLOAT,
    ELEMENT_POWER, /* Of two, with no sign and no zero. */
    ELEMENT_SIGNED,
    ELEMENT_UNSIGNED,
};
enum element_kind element_kind(enum element type);

/* Such as "bf16". element_parse gives ELEMENT_NONE for any other text. */
const char *element_name(enum element type);
enum element element_parse(const char *name);

bool element_is_fp8(enum element type);

/* What products of `input` are summed in, and D's default type for them. Both are ELEMENT_NONE
 * where `input` cannot be multiplied. */
enum element element_sum_type(enum element input);
enum element element_default_output(enum element input);

#endif
