/* From a file's bytes to its lines, and from a line to its cells. */
#ifndef CLIENT_CLI_TEXT_LINES_H
#define CLIENT_CLI_TEXT_LINES_H

#include <stdbool.h>

#include "proto/files/input.h"

struct line {
    const char *text;
    size_t number; /* As an editor counts. */
};

struct lines {
    char *text;
    struct line *list; /* Those that are neither blank nor comments. */
    struct line *comments;
    size_t count, comment_count;
};

/* Takes UTF-8, 8-bit encodings, UTF-16 with a byte order mark, and every kind of line end. Leaves
 * out the first `skip` lines. Call lines_fini whatever the result. */
enum status lines_read(struct lines *lines, const struct input *input, size_t skip,
                       struct error *error);
void lines_fini(struct lines *lines);

/* Part of a line, without its quotes and the spaces round it. */
struct cell {
    const char *text;
    size_t length;
};

/* Takes the next cell from `*rest`. False when only empty cells remain. */
bool cell_next(const char **rest, char delimiter, struct cell *cell);

#endif
