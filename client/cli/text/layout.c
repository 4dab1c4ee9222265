#include "client/cli/text/layout.h"

#include <ctype.h>
#include <string.h>

/* Whether no word is on the line, however it is cut. */
static bool is_numeric(const char *line)
{
    static const char cuts[] = " \t,;|\"";
    while (*(line += strspn(line, cuts))) {
        const struct cell cell = {line, strcspn(line, cuts)};
        if (cell_is_word(cell))
            return false;
        line += cell.length;
    }
    return true;
}

/* Marks the delimiters that lie outside quotes. Blanks count only between two values, so that
 * "1, 2" has none and "1,5 2,5" has one. */
static void note_delimiters(const char *line, bool seen[UCHAR_MAX + 1])
{
    bool quoted = false;
    char previous = ',', gap = '\0';
    for (; *line; line++) {
        if (!quoted && isblank((unsigned char)*line)) {
            if (gap != '\t')
                gap = *line;
            continue;
        }
        seen[(unsigned char)gap] |= previous != ',' && *line != ',';
        seen[(unsigned char)*line] |= !quoted;
        quoted ^= *line == '"';
        previous = *line;
        gap = '\0';
    }
}

/* A title may hold any mark, so the lines of numbers decide, or else the last line. */
static char find_delimiter(const struct lines *lines, const struct text_options *options)
{
    if (options->delimiter != TEXT_DETECT)
        return (char)options->delimiter;
    bool seen[UCHAR_MAX + 1] = {false}, any = false;
    for (size_t i = 0; i < lines->count; i++)
        if (is_numeric(lines->list[i].text) || (!any && i == lines->count - 1)) {
            note_delimiters(lines->list[i].text, seen);
            any = true;
        }
    seen[','] &= options->decimal != ',' || seen['"'];
    for (const char *delimiter = ";|\t ,"; *delimiter; delimiter++)
        if (seen[(unsigned char)*delimiter])
            return *delimiter;
    return '\t'; /* One column, whose header may have spaces. */
}

const char *layout_cells(const struct layout *layout, const struct line *line)
{
    const char *rest = line->text;
    struct cell cell;
    for (int i = 0; i < layout->options->skip_columns; i++)
        if (!cell_next(&rest, layout->delimiter, &cell))
            break;
    return rest;
}

size_t layout_count_cells(const struct layout *layout, const struct line *line)
{
    size_t count = 0;
    struct cell cell;
    for (const char *rest = layout_cells(layout, line); cell_next(&rest, layout->delimiter, &cell);)
        count++;
    return count;
}

/* A header has nothing but words. A title starts with one, and has not the length of a row. Any
 * other line is a row, so that one with a mistake is reported and not dropped. */
static bool is_heading(const struct layout *layout, const struct line *line, size_t columns)
{
    size_t words = 0, values = 0, count = 0;
    bool starts_with_word = false;
    struct cell cell;
    for (const char *rest = layout_cells(layout, line); cell_next(&rest, layout->delimiter, &cell);
         count++) {
        const bool word = cell_is_word(cell);
        starts_with_word |= word && count == 0;
        words += word;
        values += !word && cell.length > 0;
    }
    if (values == 0)
        return words > 0 || count == 0;
    return starts_with_word && count != columns && values < columns;
}

void layout_find(struct layout *layout, const struct lines *lines,
                 const struct text_options *options)
{
    *layout = (struct layout){.options = options, .rows = lines->list, .row_count = lines->count};
    layout->delimiter = find_delimiter(lines, options);
    size_t model = 0;
    while (model < lines->count - 1 && !is_numeric(layout_cells(layout, &lines->list[model])))
        model++;
    const size_t columns = layout_count_cells(layout, &lines->list[model]);
    while (options->skip_lines == TEXT_DETECT && layout->row_count > 1 &&
           is_heading(layout, layout->rows, columns)) {
        layout->header = layout->rows++;
        layout->row_count--;
    }
    layout->column_count = layout_count_cells(layout, layout->rows);
}
