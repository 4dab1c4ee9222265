/* What a cell holds. */
#ifndef CLIENT_CLI_TEXT_CELL_H
#define CLIENT_CLI_TEXT_CELL_H

#include "client/cli/text/lines.h"

/* Takes decimals, exponents with E or D, inf and nan, but nothing too large for a double. With
 * `grouped`, the other mark, a space or an apostrophe may part the thousands. */
bool cell_parse(struct cell cell, char decimal, bool grouped, double *value);

/* Whether `value`, which it parsed as, is zero or another integer than the one that is written. */
bool cell_is_altered(struct cell cell, double value);

/* Whether it is a name, and so not a number, a mistyped number or a mark for a missing one. */
bool cell_is_word(struct cell cell);

/* Whether it is one of `words`, a list that NULL ends, in either case. */
bool cell_is_among(struct cell cell, const char *const *words);

/* Whether it has no more than digits. */
bool cell_is_digits(struct cell cell);

struct quotation {
    char text[40];
};

/* Its start, in printable ASCII. */
struct quotation cell_quote(struct cell cell);

#endif
