#include <math.h>
#include <string.h>

#include "proto/problem/number.h"
#include "tests/support/main.h"

static const struct narrow {
    enum element type;
    int fraction_bits, bias;
    uint16_t sign, largest;
    bool has_infinity;
} narrow[] = {
    {ELEMENT_F16, 10, 15, 0x8000, 0x7bff, true},
    {ELEMENT_BF16, 7, 127, 0x8000, 0x7f7f, true},
    {ELEMENT_E4M3, 3, 7, 0x80, 0x7e, false},
    {ELEMENT_E5M2, 2, 15, 0x80, 0x7b, true},
};

static double by_definition(const struct narrow *format, int magnitude)
{
    const int one = 1 << format->fraction_bits, exponent = magnitude / one;
    return ldexp(magnitude % one + (exponent ? one : 0),
                 (exponent ? exponent : 1) - format->bias - format->fraction_bits);
}

static void expect_code(const struct narrow *format, double value, int magnitude)
{
    uint16_t positive = 0, negative = 0, bulk = 0;
    number_store(format->type, &positive, value);
    number_store(format->type, &negative, -value);
    require(positive == magnitude && negative == (magnitude | format->sign),
            "%a became %#x and %#x, not %#x", value, positive, negative, magnitude);

    const float single = (float)value;
    number_convert(format->type, &bulk, ELEMENT_F32, &single, 1);
    require(single != value || bulk == magnitude, "%a became %#x in bulk", value, bulk);
}

START_TEST(every_code_loads_as_its_definition)
{
    const struct narrow *format = &narrow[_i];
    for (int i = 0; i < 2 * format->sign; i++) {
        const uint16_t code = i, magnitude = code & ~format->sign;
        double expected = by_definition(format, magnitude);
        if (magnitude > format->largest)
            expected = format->has_infinity && magnitude == format->largest + 1 ? INFINITY : NAN;
        expected = code & format->sign ? -expected : expected;

        float bulk;
        number_convert(ELEMENT_F32, &bulk, format->type, &code, 1);
        const double value = number_load(format->type, &code);
        require(isnan(expected) ? isnan(value) && isnan(bulk)
                                : value == expected && bulk == expected &&
                                      !signbit(value) == !signbit(expected),
                "%#x loaded as %a and %a, not %a", code, value, bulk, expected);
    }
}

START_TEST(every_midpoint_rounds_once_to_even)
{
    const struct narrow *format = &narrow[_i];
    for (int code = 0; code <= format->largest; code++) {
        const double value = by_definition(format, code);
        const double middle = (value + by_definition(format, code + 1)) / 2;
        expect_code(format, value, code);
        expect_code(format, middle, code + code % 2);
        expect_code(format, nextafter(middle, 0), code);
        expect_code(format, nextafter(middle, INFINITY), code + 1);
        expect_code(format, nextafterf((float)middle, 0), code);
        expect_code(format, nextafterf((float)middle, INFINITY), code + 1);
    }
}

START_TEST(extremes_overflow_or_vanish)
{
    const struct narrow *format = &narrow[_i];
    expect_code(format, 1e300, format->largest + 1);
    expect_code(format, INFINITY, format->largest + 1);
    expect_code(format, 1e-300, 0);

    const uint32_t nans[] = {0x7f800001, 0x7fc00000, 0x7fffffff, 0xffffffff};
    for (int i = 0; i < 4; i++) {
        uint16_t code = 0;
        number_convert(format->type, &code, ELEMENT_F32, &nans[i], 1);
        ck_assert(isnan(number_load(format->type, &code)));
    }
}

START_TEST(integers_round_and_saturate)
{
    static const struct {
        enum element type;
        double in, out;
    } cases[] = {
        {ELEMENT_INT8, 2.5, 2},          {ELEMENT_INT8, -3.5, -4},
        {ELEMENT_INT8, 127.5, 127},      {ELEMENT_INT8, -1e9, -128},
        {ELEMENT_UINT8, -1, 0},          {ELEMENT_UINT8, 256, 255},
        {ELEMENT_INT16, -40000, -32768}, {ELEMENT_UINT16, 40000, 40000},
        {ELEMENT_INT32, NAN, 0},         {ELEMENT_INT32, INFINITY, INT32_MAX},
        {ELEMENT_UINT32, 4e9, 4e9},      {ELEMENT_INT64, -1e30, -0x1p63},
        {ELEMENT_INT64, 1e30, 0x1p63},   {ELEMENT_UINT64, 0x1.8p63, 0x1.8p63},
        {ELEMENT_BOOL, -0.25, 1},        {ELEMENT_BOOL, 0, 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char bytes[9];
        number_store(cases[i].type, bytes + 1, cases[i].in);
        ck_assert_double_eq(number_load(cases[i].type, bytes + 1), cases[i].out);
    }
}

enum {
    ROWS = 35,
    COLS = 70,
    COUNT = 2 * ROWS * COLS
};

static char *element_at(const struct matrix *matrix, int index)
{
    const struct matrix group = matrix_group(matrix, index / (ROWS * COLS));
    return matrix_window(&group, index / COLS % ROWS, index % COLS, 1, 1).data;
}

static struct matrix lay_out(enum element type, char *room, int layout)
{
    const struct matrix shape = {.type = type, .groups = 2, .rows = ROWS, .cols = COLS};
    struct matrix matrix = matrix_packed(&shape, layout == 1, 1);
    matrix.data = room + 1;
    if (layout == 2) {
        matrix.data = element_at(&matrix, COLS - 1);
        matrix.col_stride = -1;
    }
    return matrix;
}

START_TEST(matrices_convert_as_their_elements_do)
{
    static char source[COUNT * 8 + 2], target[COUNT * 8 + 2];
    const struct matrix from = lay_out(_i, source, _i % 3);
    for (int i = 0; i < COUNT; i++)
        number_store(from.type, element_at(&from, i), 300 * sin(i));

    for (int turn = 3; turn < 3 * ELEMENT_C64; turn++) {
        const struct matrix to = lay_out(turn / 3, target, turn % 3);
        memset(target, 0x55, sizeof target);
        number_convert_matrix(&to, &from);
        for (int i = 0; i < COUNT; i++) {
            char expected[8];
            number_store(to.type, expected, number_load(from.type, element_at(&from, i)));
            require(memcmp(expected, element_at(&to, i), element_size(to.type)) == 0,
                    "%s to %s differs at %d", element_name(from.type), element_name(to.type), i);
        }
        ck_assert(target[0] == 0x55 && target[1 + matrix_bytes(&to)] == 0x55);
    }
}

Suite *test_suite(void)
{
    TCase *cases = tcase_create("number");
    tcase_set_timeout(cases, 60);
    tcase_add_loop_test(cases, every_code_loads_as_its_definition, 0, 4);
    tcase_add_loop_test(cases, every_midpoint_rounds_once_to_even, 0, 4);
    tcase_add_loop_test(cases, extremes_overflow_or_vanish, 0, 4);
    tcase_add_test(cases, integers_round_and_saturate);
    tcase_add_loop_test(cases, matrices_convert_as_their_elements_do, 1, ELEMENT_C64);
    Suite *suite = suite_create("number");
    suite_add_tcase(suite, cases);
    return suite;
}
