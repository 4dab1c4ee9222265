#include "client/cli/text/cell.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/numeral.h"

enum {
    NUMBER_BYTES = 400 /* The largest double, written without an exponent. */
};

bool cell_is_among(struct cell cell, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == cell.length && strncasecmp(cell.text, *words, cell.length) == 0)
            return true;
    return false;
}

bool cell_is_digits(struct cell cell)
{
    return strspn(cell.text, "0123456789") >= cell.length;
}

/* Closes up 12,345,678. Any other use of the mark stays, and then fails to parse. */
static void ungroup(char *digits, char decimal)
{
    const size_t lead = strspn(digits, "0123456789");
    const char mark = digits[lead];
    if (lead < 1 || lead > 3 || digits[0] == '0' || !mark || mark == decimal ||
        !strchr("., '", mark))
        return;
    for (char *at = digits + lead; *at == mark && strspn(at + 1, "0123456789") == 3; at += 3)
        memmove(at, at + 1, strlen(at));
}

bool cell_parse(struct cell cell, char decimal, bool grouped, double *value)
{
    static const char *const specials[] = {"inf", "infinity", "nan", NULL};
    char text[NUMBER_BYTES];
    if (cell.length == 0 || cell.length >= sizeof text)
        return false;
    *(char *)mempcpy(text, cell.text, cell.length) = '\0';
    char *digits = text + (text[0] == '-' || text[0] == '+');
    const bool special = isalpha((unsigned char)*digits) &&
                         cell_is_among((struct cell){digits, strlen(digits)}, specials);
    if (grouped)
        ungroup(digits, decimal);
    for (char *at = digits; *at && !special; at++) {
        if (*at == decimal)
            *at = '.';
        else if (*at == 'd' || *at == 'D')
            *at = 'e';
        else if (!isdigit((unsigned char)*at) && !strchr("eE+-", *at))
            return false;
    }
    return numeral_is_all(numeral_real(text, value));
}

bool cell_is_altered(struct cell cell, double value)
{
    const size_t lead = strspn(cell.text, "+-0");
    if (value == 0) {
        const size_t zeros = strspn(cell.text, "+-0.,");
        return zeros < cell.length && isdigit((unsigned char)cell.text[zeros]);
    }
    const struct cell digits = {cell.text + lead, cell.length - lead};
    if (fabs(value) < 0x1p53 || !cell_is_digits(digits))
        return false;
    char exact[NUMBER_BYTES];
    snprintf(exact, sizeof exact, "%.0f", fabs(value));
    return !cell_is_among(digits, (const char *const[]){exact, NULL});
}

/* In UTF-8, signs such as those of currencies start with 0xc2, 0xe2 or 0xef. */
static bool starts_letter(char c)
{
    const unsigned char byte = (unsigned char)c;
    return isalpha(byte) || (byte > 0xc2 && byte != 0xe2 && byte != 0xef);
}

bool cell_is_word(struct cell cell)
{
    static const char *const values[] = {"inf",  "infinity", "nan",  "na",    "n/a",     "<na>",
                                         "null", "none",     "true", "false", "missing", NULL};
    size_t at = 0;
    while (at < cell.length && !starts_letter(cell.text[at]))
        if (isdigit((unsigned char)cell.text[at++]))
            return false;
    if (at == cell.length || (at == 1 && cell.text[0] == '#'))
        return false;
    return !cell_is_among(cell, values) &&
           !cell_is_among((struct cell){cell.text + at, cell.length - at}, values);
}

struct quotation cell_quote(struct cell cell)
{
    struct quotation quotation = {""};
    const size_t room = sizeof quotation.text - sizeof "...";
    for (size_t i = 0; i < cell.length && i < room; i++)
        quotation.text[i] = *(isprint((unsigned char)cell.text[i]) ? &cell.text[i] : "?");
    if (cell.length > room)
        memcpy(quotation.text + room, "...", 3);
    return quotation;
}
