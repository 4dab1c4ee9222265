/* Files whose first column may be the names of the rows, although they look like numbers or
 * comments. */
#include <string.h>

#include "client/cli/text/layout.h"

static struct cell first_cell(const struct layout *layout, const struct line *line)
{
    const char *rest = line->text;
    struct cell cell = {rest, 0};
    cell_next(&rest, layout->delimiter, &cell);
    return cell;
}

static bool starts_quoted(const struct line *line)
{
    return line->text[strspn(line->text, " \t")] == '"';
}

/* Quotes set a label apart from the values. A number has them for its comma, or they all do. */
static bool only_first_column_is_quoted(const struct layout *layout)
{
    for (const struct line *row = layout->rows; row < layout->rows + layout->row_count; row++) {
        const struct cell cell = first_cell(layout, row);
        if (!starts_quoted(row) || memchr(cell.text, ',', cell.length) ||
            strrchr(row->text, '"') != strchr(cell.text, '"'))
            return false;
    }
    return true;
}

static bool has_only_names(const struct layout *layout, const struct line *line)
{
    struct cell cell;
    for (const char *rest = line->text; cell_next(&rest, layout->delimiter, &cell);)
        if (cell.length > 0 && !cell_is_word(cell))
            return false;
    return true;
}

/* Whether a heading of `count` cells, fewer than a row has, may name the last columns. The other
 * reading is a title: a phrase, or a lone word where more than one name would be missing. */
static bool is_short_header(const struct layout *layout, const struct line *line, size_t count)
{
    if (!has_only_names(layout, line))
        return false;
    if (count + 1 < layout->column_count)
        return count > 1 && !strchr(line->text, ' ');
    const struct cell name = first_cell(layout, line);
    return count > 1 || starts_quoted(line) || strcspn(name.text, " :=") >= name.length;
}

/* How many of a header's first cells are empty, or say that they stand above an index. */
static size_t count_index_names(const struct layout *layout, const struct line *header)
{
    static const char *const names[] = {"",   "id",  "index",      "idx", "row",
                                        "no", "no.", "unnamed: 0", NULL};
    const char *rest = header->text;
    struct cell cell;
    size_t count = 0;
    while (count + 1 < layout->column_count && cell_next(&rest, layout->delimiter, &cell) &&
           cell_is_among(cell, names))
        count++;
    return count;
}

static enum status refuse(const struct layout *layout, const struct line *line, const char *sign,
                          size_t labels, struct error *error)
{
    return failure(error, STATUS_INVALID,
                   "line %zu %s, so the first column%s may label the rows; drop %s with "
                   "--skip-columns %s=%zu, or keep %s with =0",
                   line->number, sign, labels > 1 ? "s" : "", labels > 1 ? "them" : "it",
                   layout->options->file, labels, labels > 1 ? "them" : "it");
}

enum status layout_doubt_labels(const struct layout *layout, const struct lines *lines,
                                struct error *error)
{
    const struct line *rows = layout->rows;
    if (layout->options->skip_columns != TEXT_DETECT || layout->column_count < 2)
        return STATUS_OK;
    if (only_first_column_is_quoted(layout))
        return refuse(layout, rows, "has quotes round its first cell alone", 1, error);

    /* The header is the nearest heading as long as a row. A shorter one counts unless a gap, wider
     * than the rows have, sets it apart as a title. */
    const size_t spacing = layout->row_count > 1 ? rows[1].number - rows[0].number : 1;
    bool attached = true;
    for (const struct line *below = rows; below > lines->list; below--) {
        const struct line *line = below - 1;
        const size_t count = layout_count_cells(layout, line);
        attached = attached && below->number - line->number <= spacing;
        if (count >= layout->column_count) {
            const size_t labels = count_index_names(layout, line);
            return labels && count == layout->column_count && (attached || below == rows)
                       ? refuse(layout, line, "starts with no name, or that of an index", labels,
                                error)
                       : STATUS_OK;
        }
        if (attached && is_short_header(layout, line, count))
            return refuse(layout, line, "has fewer cells than the rows",
                          layout->column_count - count, error);
    }
    return STATUS_OK;
}

static bool has_row_values(const struct layout *layout, const struct line *line)
{
    struct cell cell;
    double value;
    for (const char *rest = layout_cells(layout, line); cell_next(&rest, layout->delimiter, &cell);)
        if (!cell_parse(cell, layout->decimal, true, &value))
            return false;
    return true;
}

/* People also put '#' before a row to leave it out, so this cannot be a refusal. */
void layout_warn_of_comments(const struct layout *layout, const struct lines *lines,
                             warning_function *warn)
{
    const struct text_options *options = layout->options;
    for (size_t i = 0; i < lines->comment_count; i++) {
        const struct line *line = &lines->comments[i];
        if (layout_count_cells(layout, line) != layout->column_count)
            continue;
        if (options->skip_columns > 0 && has_row_values(layout, line)) {
            input_warn(warn, options->file,
                       "line %zu starts with '#', so it is skipped; if it is a row, put its label "
                       "in double quotes",
                       line->number);
            return;
        }
        if (options->skip_columns == TEXT_DETECT && layout->delimiter != ' ' &&
            layout->column_count > 1 && line->number + 1 == layout->rows->number &&
            first_cell(layout, line).length == 1)
            input_warn(warn, options->file,
                       "line %zu calls the first column '#', so that may number the rows; drop it "
                       "with --skip-columns %s=1, or keep it with =0",
                       line->number, options->file);
    }
}
