/* What a file says of itself, in comments and headings such as "# rows: 3". It is only ever
 * compared with the matrix that was found, and never used to arrange the numbers. */
#include <string.h>

#include "client/cli/text/layout.h"
#include "proto/base/numeral.h"

#define BLANKS " \t"

/* What follows "KEY:" on the line, or NULL. */
static const char *value_of(const struct line *line, const char *key)
{
    const char *text = line->text + strspn(line->text, "#%" BLANKS);
    if (strncasecmp(text, key, strlen(key)) != 0 || text[strlen(key)] != ':')
        return NULL;
    return text + strlen(key) + 1;
}

/* How many numbers a value such as "3" or "(2, 3)" has, with the first two. 0 for anything else. */
static size_t parse_sides(const char *value, uint64_t sides[2])
{
    size_t count = 0;
    while (value && *(value += strspn(value, "([,x])" BLANKS))) {
        uint64_t side = 0;
        value = numeral_whole(value, 10, &side);
        if (count < 2)
            sides[count] = side;
        count++;
    }
    return value ? count : 0;
}

static bool names_other_structure(const char *type)
{
    static const char *const structures[] = {
        "diagonal", "permutation", "sparse", "complex", "range", "cell", "struct", "string", NULL};
    while (type && *(type += strspn(type, "_" BLANKS))) {
        const struct cell word = {type, strcspn(type, "_" BLANKS)};
        if (cell_is_among(word, structures))
            return true;
        type += word.length;
    }
    return false;
}

/* Whether the line says that the numbers are not simply the rows of a matrix. */
static bool declares_other_structure(const struct line *line)
{
    uint64_t sides[2];
    return strcasestr(line->text, "%MatrixMarket") ||
           names_other_structure(value_of(line, "type")) ||
           parse_sides(value_of(line, "ndims"), sides) == 1 ||
           parse_sides(value_of(line, "shape"), sides) > 2 ||
           parse_sides(value_of(line, "array shape"), sides) > 2;
}

static bool declares_other_size(const struct layout *layout, const struct line *line)
{
    const int skipped = layout->options->skip_columns;
    const uint64_t rows = layout->row_count, columns = layout->column_count;
    uint64_t sides[2];
    if (parse_sides(value_of(line, "rows"), sides) == 1)
        return sides[0] != rows;
    if (skipped > 0) /* The count may or may not include the labels. */
        return false;
    if (parse_sides(value_of(line, "columns"), sides) == 1)
        return sides[0] != columns;
    return parse_sides(value_of(line, "shape"), sides) == 2 &&
           (sides[0] != rows || sides[1] != columns);
}

static enum status check_line(const struct layout *layout, const struct line *line,
                              struct error *error)
{
    const struct cell whole = {line->text, strlen(line->text)};
    const size_t first = layout->rows->number, last = layout->rows[layout->row_count - 1].number;
    if (line->number > first && line->number < last &&
        (value_of(line, "name") || value_of(line, "type") || value_of(line, "shape")))
        return failure(error, STATUS_INVALID,
                       "line %zu ('%s') starts another variable; save each in a file of its own",
                       line->number, cell_quote(whole).text);
    if (declares_other_structure(line))
        return failure(error, STATUS_UNSUPPORTED,
                       "line %zu ('%s') declares %s, whose numbers are not a matrix's rows; save "
                       "a full, real matrix as .npy or as plain rows",
                       line->number, cell_quote(whole).text,
                       strcasestr(line->text, "%MatrixMarket") ? "Matrix Market" : "a structure");
    return STATUS_OK;
}

static enum status check_size(const struct layout *layout, const struct line *line,
                              struct error *error)
{
    if (!declares_other_size(layout, line))
        return STATUS_OK;
    return failure(error, STATUS_INVALID, "line %zu says '%s', but the numbers are %zux%zu",
                   line->number, cell_quote((struct cell){line->text, strlen(line->text)}).text,
                   layout->row_count, layout->column_count);
}

typedef enum status check_function(const struct layout *layout, const struct line *line,
                                   struct error *error);

static enum status check_each(const struct layout *layout, const struct lines *lines,
                              check_function *check, struct error *error)
{
    for (const struct line *heading = lines->list; heading < layout->rows; heading++)
        if (check(layout, heading, error))
            return error->status;
    for (size_t i = 0; i < lines->comment_count; i++)
        if (check(layout, &lines->comments[i], error))
            return error->status;
    return STATUS_OK;
}

enum status layout_check_declared(const struct layout *layout, const struct lines *lines,
                                  struct error *error)
{
    /* Another structure also gives another size, and is the better reason. A first line that is
     * taken for a row may still be a banner. */
    if (check_line(layout, lines->list, error) || check_each(layout, lines, check_line, error))
        return error->status;
    return check_each(layout, lines, check_size, error);
}
