/* Matrices as delimited text, the way that people and spreadsheets save them.
 *
 * The reader works out the delimiter, the decimal mark and the headings. Where a file can be read
 * in two ways it does not guess: it fails with the line, the cause and the flag that settles it. */
#ifndef CLIENT_CLI_TEXT_TEXT_H
#define CLIENT_CLI_TEXT_TEXT_H

#include "proto/files/load.h"
#include "proto/files/output.h"
#include "proto/problem/checkpoint.h"

enum {
    TEXT_DETECT = -1
};

/* Each number is TEXT_DETECT, or what the user said. */
struct text_options {
    const char *file; /* For the flags that messages suggest. */
    int delimiter;    /* ' ' stands for any run of spaces and tabs. */
    int decimal;      /* '.' or ','. Once it is given, thousands may be grouped. */
    int skip_lines;   /* Once it is given, no other heading is looked for. */
    int skip_columns;
};

#define TEXT_OPTIONS_INIT(file)                                                                    \
    {                                                                                              \
        (file), TEXT_DETECT, TEXT_DETECT, TEXT_DETECT, TEXT_DETECT                                 \
    }

/* Gives one f64 matrix named "". It is a read_other, whose context is a struct text_options. */
enum status text_read(const struct input *input, const struct load_options *options,
                      struct checkpoint *checkpoint, struct error *error);

/* Writes a rank of at most 2, a vector as a column, with enough digits to get the values back. */
void text_write(struct output *output, const struct shape *shape, const void *data, char delimiter);

#endif
