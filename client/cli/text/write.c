#include "client/cli/text/text.h"

#include <float.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/numeral.h"
#include "proto/problem/number.h"

enum {
    NUMBER_BYTES = 32
};

static int format_real(char *text, double value, bool single)
{
    const int most = single ? FLT_DECIMAL_DIG : DBL_DECIMAL_DIG;
    for (int digits = single ? FLT_DIG : DBL_DIG;; digits++) {
        const int length = snprintf(text, NUMBER_BYTES, "%.*g", digits, value);
        double back;
        numeral_real(text, &back);
        if (digits == most || (single ? (float)back : back) == value)
            return length;
    }
}

static int format_element(char *text, enum element type, const void *element)
{
    if (type == ELEMENT_INT64 || type == ELEMENT_UINT64) {
        uint64_t bits;
        memcpy(&bits, element, sizeof bits);
        return type == ELEMENT_INT64 ? snprintf(text, NUMBER_BYTES, "%" PRId64, (int64_t)bits)
                                     : snprintf(text, NUMBER_BYTES, "%" PRIu64, bits);
    }
    return format_real(text, number_load(type, element),
                       type == ELEMENT_F32 || element_size(type) < sizeof(float));
}

void text_write(struct output *output, const struct shape *shape, const void *data, char delimiter)
{
    const int64_t rows = shape->rank > 0 ? shape->sides[0] : 1;
    const int64_t cols = shape->rank > 1 ? shape->sides[1] : 1;
    const char *element = data;
    char buffer[64 << 10];
    size_t used = 0;
    for (int64_t i = 1; i <= rows * cols; i++, element += element_size(shape->type)) {
        used += (size_t)format_element(buffer + used, shape->type, element);
        buffer[used++] = (char)(i % cols ? delimiter : '\n');
        if (i == rows * cols || used + NUMBER_BYTES > sizeof buffer) {
            output_write(output, buffer, used);
            used = 0;
        }
    }
}
