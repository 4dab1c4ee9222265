#include "proto/problem/number.h"

#include <math.h>
#include <string.h>

#define INLINE static inline __attribute__((always_inline))

enum {
    F32_FRACTION_BITS = 23,
    F32_BIAS = 127,
    F32_INFINITY = 0x7f800000,
    F32_MAGNITUDE = 0x7fffffff,

    /* Loops of a fixed length over arrays of their own are the ones that compilers vectorise. */
    RUN = 64
};

/* A float that is narrower than f32. Magnitudes from `overflow` on are not finite. */
struct format {
    int bits, fraction_bits, bias;
    int32_t overflow, nan;
};

static const struct format f16 = {16, 10, 15, 0x7c00, 0x7e00}, bf16 = {16, 7, 127, 0x7f80, 0x7fc0};
static const struct format e4m3 = {8, 3, 7, 0x7f, 0x7f}, e5m2 = {8, 2, 15, 0x7c, 0x7e};

/* These have no infinity and one NaN, which in the "fnuz" kinds has the place of -0. */
static const struct format e4m3fnuz = {8, 3, 8, 0x80, 0x80}, e5m2fnuz = {8, 2, 16, 0x80, 0x80};
static const struct format e8m0 = {9, 0, 127, 0xff, 0xff};

union word {
    float value;
    uint32_t bits;
};

INLINE uint32_t bits_of(float value)
{
    return (union word){.value = value}.bits;
}

INLINE float float_of(uint32_t bits)
{
    return (union word){.bits = bits}.value;
}

INLINE float power_of_two(int exponent)
{
    return float_of((uint32_t)(exponent + F32_BIAS) << F32_FRACTION_BITS);
}

/* A choice with no branch, which would keep its loop from being vectorised. */
INLINE uint32_t choose(bool condition, uint32_t yes, uint32_t no)
{
    return no ^ ((yes ^ no) & -(uint32_t)condition);
}

INLINE float decode(struct format format, uint32_t code)
{
    const int shift = F32_FRACTION_BITS - format.fraction_bits;
    if (format.bias == F32_BIAS)
        return float_of(code << shift);

    const int32_t magnitude = (int32_t)code & ((1 << (format.bits - 1)) - 1);
    const float subnormal = (float)magnitude * power_of_two(1 - format.bias - format.fraction_bits);
    const uint32_t moved = (uint32_t)magnitude << shift;
    uint32_t bits = moved + ((uint32_t)(F32_BIAS - format.bias) << F32_FRACTION_BITS);
    bits = choose(magnitude < 1 << format.fraction_bits, bits_of(subnormal), bits);
    bits = choose(magnitude >= format.overflow, moved | F32_INFINITY, bits);
    return float_of(bits | code >> (format.bits - 1) << 31);
}

INLINE uint32_t encode(struct format format, float value)
{
    const int shift = F32_FRACTION_BITS - format.fraction_bits;
    const int32_t magnitude = (int32_t)bits_of(value) & F32_MAGNITUDE;
    const uint32_t moved = magnitude - ((uint32_t)(F32_BIAS - format.bias) << F32_FRACTION_BITS);
    uint32_t code = (moved + (1U << (shift - 1)) - 1 + (moved >> shift & 1)) >> shift;
    if (format.bias != F32_BIAS) {
        /* The last place of `magic` is the smallest subnormal, so the addition rounds. */
        const float magic = power_of_two(1 - format.bias + shift);
        code = choose(magnitude < (int32_t)bits_of(power_of_two(1 - format.bias)),
                      bits_of(float_of(magnitude) + magic) - bits_of(magic), code);
    }
    code = choose((int32_t)code > format.overflow, format.overflow, code);
    code = choose(magnitude > F32_INFINITY, format.nan, code);
    return code | bits_of(value) >> 31 << (format.bits - 1);
}

/* Rounds to odd, after which rounding to a narrower float is as if this had not happened. */
static float round_to_odd(double value)
{
    const float nearest = (float)value;
    if (nearest == value || isnan(value))
        return nearest;
    return float_of((bits_of(nearest) - (fabsf(nearest) > fabs(value))) | 1);
}

static uint64_t round_to_integer(double value, size_t size, bool is_signed)
{
    const int bits = (int)size * 8 - is_signed;
    const double whole = isnan(value) ? 0 : nearbyint(value), limit = ldexp(1, bits);
    if (whole >= limit)
        return UINT64_MAX >> (64 - bits);
    if (whole < 0)
        return is_signed ? (uint64_t)(int64_t)fmax(whole, -limit) : 0;
    return (uint64_t)whole;
}

static float decode_fnuz(struct format format, uint32_t code)
{
    return code == (uint32_t)format.nan ? NAN : decode(format, code);
}

static uint32_t encode_fnuz(struct format format, float value)
{
    return encode(format, fabsf(value)) == 0 ? 0 : encode(format, value);
}

/* Elements are little-endian, like every host that runs CUDA. */
union scalar {
    uint64_t bits;
    float f32;
    double f64;
};

double number_load(enum element type, const void *from)
{
    union scalar scalar = {0};
    const size_t size = element_size(type);
    memcpy(&scalar, from, size);
    switch (type) {
    case ELEMENT_F16:
        return decode(f16, scalar.bits);
    case ELEMENT_BF16:
        return decode(bf16, scalar.bits);
    case ELEMENT_E4M3:
        return decode(e4m3, scalar.bits);
    case ELEMENT_E5M2:
        return decode(e5m2, scalar.bits);
    case ELEMENT_E4M3FNUZ:
        return decode_fnuz(e4m3fnuz, scalar.bits);
    case ELEMENT_E5M2FNUZ:
        return decode_fnuz(e5m2fnuz, scalar.bits);
    case ELEMENT_E8M0:
        return scalar.bits == (uint64_t)e8m0.nan ? NAN : ldexp(1, (int)scalar.bits - e8m0.bias);
    case ELEMENT_F32:
        return scalar.f32;
    case ELEMENT_F64:
        return scalar.f64;
    case ELEMENT_BOOL:
        return scalar.bits != 0;
    default:
        if (element_kind(type) != ELEMENT_SIGNED)
            return (double)scalar.bits;
        const uint64_t sign = UINT64_C(1) << (size * 8 - 1);
        return (double)(int64_t)((scalar.bits ^ sign) - sign);
    }
}

void number_store(enum element type, void *to, double value)
{
    union scalar scalar;
    const size_t size = element_size(type);
    switch (type) {
    case ELEMENT_F16:
        scalar.bits = encode(f16, round_to_odd(value));
        break;
    case ELEMENT_BF16:
        scalar.bits = encode(bf16, round_to_odd(value));
        break;
    case ELEMENT_E4M3:
        scalar.bits = encode(e4m3, round_to_odd(value));
        break;
    case ELEMENT_E5M2:
        scalar.bits = encode(e5m2, round_to_odd(value));
        break;
    case ELEMENT_E4M3FNUZ:
        scalar.bits = encode_fnuz(e4m3fnuz, round_to_odd(value));
        break;
    case ELEMENT_E5M2FNUZ:
        scalar.bits = encode_fnuz(e5m2fnuz, round_to_odd(value));
        break;
    case ELEMENT_E8M0:
        scalar.bits = encode(e8m0, value > 0 ? round_to_odd(value) : NAN);
        break;
    case ELEMENT_F32:
        scalar.f32 = (float)value;
        break;
    case ELEMENT_F64:
        scalar.f64 = value;
        break;
    case ELEMENT_BOOL:
        scalar.bits = value != 0 && !isnan(value);
        break;
    default:
        scalar.bits = round_to_integer(value, size, element_kind(type) == ELEMENT_SIGNED);
    }
    memcpy(to, &scalar, size);
}

union run {
    int8_t int8[RUN];
    uint8_t uint8[RUN];
    uint16_t uint16[RUN];
    float f32[RUN];
    double f64[RUN];
};

INLINE void decode_run(struct format format, float *restrict to, const union run *restrict from)
{
    for (int i = 0; i < RUN; i++)
        to[i] = decode(format, format.bits == 16 ? from->uint16[i] : from->uint8[i]);
}

INLINE void encode_run(struct format format, union run *restrict to, const float *restrict from)
{
    for (int i = 0; i < RUN; i++) {
        if (format.bits == 16)
            to->uint16[i] = encode(format, from[i]);
        else
            to->uint8[i] = encode(format, from[i]);
    }
}

static void run_to_f32(float *restrict to, enum element type, const union run *restrict from)
{
    if (type == ELEMENT_F16)
        decode_run(f16, to, from);
    else if (type == ELEMENT_BF16)
        decode_run(bf16, to, from);
    else if (type == ELEMENT_E4M3)
        decode_run(e4m3, to, from);
    else if (type == ELEMENT_E5M2)
        decode_run(e5m2, to, from);
    else if (type == ELEMENT_INT8)
        for (int i = 0; i < RUN; i++)
            to[i] = from->int8[i];
    else if (type == ELEMENT_F64)
        for (int i = 0; i < RUN; i++)
            to[i] = (float)from->f64[i];
    else
        memcpy(to, from->f32, sizeof from->f32);
}

static void run_from_f32(enum element type, union run *restrict to, const float *restrict from)
{
    if (type == ELEMENT_F16)
        encode_run(f16, to, from);
    else if (type == ELEMENT_BF16)
        encode_run(bf16, to, from);
    else if (type == ELEMENT_E4M3)
        encode_run(e4m3, to, from);
    else if (type == ELEMENT_E5M2)
        encode_run(e5m2, to, from);
    else if (type == ELEMENT_F64)
        for (int i = 0; i < RUN; i++)
            to->f64[i] = from[i];
    else
        memcpy(to->f32, from, sizeof to->f32);
}

/* Whether the two functions above take these types, and would round only once. */
static bool converts_through_f32(enum element to, enum element from)
{
    if (element_sum_type(from) == ELEMENT_NONE || element_sum_type(to) == ELEMENT_NONE)
        return false;
    return from == ELEMENT_F64 ? to == ELEMENT_F32 : to != ELEMENT_INT8;
}

void number_convert(enum element to_type, void *to, enum element from_type, const void *from,
                    size_t count)
{
    const size_t to_size = element_size(to_type), from_size = element_size(from_type);
    if (to_type == from_type && count > 0) {
        memcpy(to, from, count * to_size);
    } else if (converts_through_f32(to_type, from_type)) {
        union run in = {.f64 = {0}}, out;
        float values[RUN];
        for (size_t i = 0; i < count; i += RUN) {
            const size_t length = count - i < RUN ? count - i : RUN;
            memcpy(&in, (const char *)from + i * from_size, length * from_size);
            run_to_f32(values, from_type, &in);
            run_from_f32(to_type, &out, values);
            memcpy((char *)to + i * to_size, &out, length * to_size);
        }
    } else {
        for (size_t i = 0; i < count; i++)
            number_store(to_type, (char *)to + i * to_size,
                         number_load(from_type, (const char *)from + i * from_size));
    }
}
