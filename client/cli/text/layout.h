/* Where the numbers of a text file are, and how they are spelt. */
#ifndef CLIENT_CLI_TEXT_LAYOUT_H
#define CLIENT_CLI_TEXT_LAYOUT_H

#include "client/cli/text/cell.h"
#include "client/cli/text/text.h"

struct layout {
    const struct text_options *options;
    char delimiter, decimal;
    const struct line *header; /* The last heading, or NULL. */
    const struct line *rows;
    size_t row_count, column_count; /* The columns of the first row, less those skipped. */
};

/* Finds all but the decimal mark, for at least one line. */
void layout_find(struct layout *layout, const struct lines *lines,
                 const struct text_options *options);

/* For cell_next: the line after the columns to skip. */
const char *layout_cells(const struct layout *layout, const struct line *line);

size_t layout_count_cells(const struct layout *layout, const struct line *line);

/* Refuses a file whose comments or headings declare something other than these rows. */
enum status layout_check_declared(const struct layout *layout, const struct lines *lines,
                                  struct error *error);

/* Refuses rows of one length whose first column may be their labels. */
enum status layout_doubt_labels(const struct layout *layout, const struct lines *lines,
                                struct error *error);

/* Warns of a comment that may be a row whose label starts with '#', or a header that does. */
void layout_warn_of_comments(const struct layout *layout, const struct lines *lines,
                             warning_function *warn);

/* Finds the decimal mark, and refuses a file that could as well mean another matrix. */
enum status layout_settle(struct layout *layout, const struct lines *lines, struct error *error);

#endif
