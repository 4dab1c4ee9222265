/* Files in which every cell parses, and yet the matrix may not be the one that was meant. */
#include "client/cli/text/layout.h"

#include <stdio.h>
#include <string.h>

struct sighting {
    struct cell cell;
    size_t line; /* 0 for none. */
};

struct survey {
    struct sighting point, comma;   /* The first number with each mark. */
    bool plain_point, plain_comma;  /* One has it where it cannot part thousands. */
    struct sighting leading_zero;   /* Such as the 05 of 1,05. */
    bool integers_then_digits_only; /* Every row is like -1,5. */
};

static void note(struct sighting *sighting, struct cell cell, const struct line *line)
{
    if (!sighting->line)
        *sighting = (struct sighting){cell, line->number};
}

static void survey_cell(struct survey *survey, struct cell cell, size_t column,
                        const struct line *line)
{
    double value;
    if (column > 0 && cell.length > 1 && cell.text[0] == '0' && cell_is_digits(cell))
        note(&survey->leading_zero, cell, line);
    if (column > 0 && !cell_is_digits(cell))
        survey->integers_then_digits_only = false;
    if (memchr(cell.text, '.', cell.length)) {
        survey->integers_then_digits_only = false;
        note(&survey->point, cell, line);
        survey->plain_point = survey->plain_point || !cell_parse(cell, ',', true, &value);
    }
    if (memchr(cell.text, ',', cell.length) && !cell_is_word(cell)) {
        note(&survey->comma, cell, line);
        survey->plain_comma = survey->plain_comma || !cell_parse(cell, '.', true, &value);
    }
}

static struct survey survey_rows(const struct layout *layout)
{
    struct survey survey = {.integers_then_digits_only = true};
    for (const struct line *row = layout->rows; row < layout->rows + layout->row_count; row++) {
        const char *rest = layout_cells(layout, row);
        struct cell cell;
        for (size_t column = 0; cell_next(&rest, layout->delimiter, &cell); column++)
            survey_cell(&survey, cell, column, row);
    }
    return survey;
}

static enum status settle_decimal(struct layout *layout, const struct survey *survey,
                                  struct error *error)
{
    const char *file = layout->options->file;
    if (layout->options->decimal != TEXT_DETECT) {
        layout->decimal = (char)layout->options->decimal;
        return STATUS_OK;
    }
    layout->decimal = survey->comma.line ? ',' : '.';
    if (survey->comma.line && survey->point.line)
        return failure(error, STATUS_INVALID,
                       "line %zu has a comma in '%s' and line %zu a point in '%s'; say which is "
                       "the decimal mark with --decimal %s=point or =comma",
                       survey->comma.line, cell_quote(survey->comma.cell).text, survey->point.line,
                       cell_quote(survey->point.cell).text, file);

    /* Semicolons come from countries that write 1.234,5. */
    const bool semicolons = layout->delimiter == ';';
    const struct sighting *mark = survey->comma.line ? &survey->comma : &survey->point;
    const bool doubtful = survey->comma.line
                              ? !semicolons && (!survey->plain_comma || layout->delimiter == ' ')
                              : semicolons && survey->point.line && !survey->plain_point;
    if (doubtful)
        return failure(error, STATUS_INVALID,
                       "line %zu: the mark in '%s' may or may not start decimals; say which mark "
                       "does with --decimal %s=point or =comma",
                       mark->line, cell_quote(mark->cell).text, file);
    return STATUS_OK;
}

/* Commas part columns, unless something in the file says that they may lie within numbers. */
static enum status doubt_commas(const struct layout *layout, const struct survey *survey,
                                struct error *error)
{
    if (layout->delimiter != ',' || layout->options->delimiter != TEXT_DETECT)
        return STATUS_OK;
    size_t line = survey->leading_zero.line;
    if (!line && layout->column_count == 2 && survey->integers_then_digits_only && layout->header &&
        layout_count_cells(layout, layout->header) == 1)
        line = layout->rows->number;
    if (!line)
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "line %zu: a comma may part columns or lie within a number; say which with "
                   "--delimiter %s=comma or --decimal %s=comma",
                   line, layout->options->file, layout->options->file);
}

static bool later_rows_have_points(const struct layout *layout)
{
    for (size_t i = 1; i < layout->row_count; i++)
        if (!strchr(layout->rows[i].text, '.'))
            return false;
    return true;
}

/* pandas calls unnamed columns 0, 1, 2..., and leaves an empty cell above its index. Many a single
 * column starts with 0, so there it must be spelt unlike the rest. */
static enum status doubt_first_row(const struct layout *layout, struct error *error)
{
    if (layout->options->skip_lines != TEXT_DETECT || layout->header || layout->row_count < 2 ||
        (layout->column_count == 1 && !later_rows_have_points(layout)))
        return STATUS_OK;
    const char *rest = layout_cells(layout, layout->rows), *file = layout->options->file;
    size_t count = 0;
    bool indexed = false;
    for (struct cell cell; cell_next(&rest, layout->delimiter, &cell);) {
        char label[24];
        snprintf(label, sizeof label, "%zu", count);
        if (cell.length == 0 && count == 0 && !indexed)
            indexed = true;
        else if (cell_is_among(cell, (const char *const[]){label, NULL}))
            count++;
        else
            return STATUS_OK;
    }
    const size_t line = layout->rows->number;
    if (indexed)
        return failure(error, STATUS_INVALID,
                       "line %zu numbers the columns, beside an index; drop both with "
                       "--skip-lines %s=%zu --skip-columns %s=1",
                       line, file, line, file);
    return failure(error, STATUS_INVALID,
                   "line %zu counts from 0, so it may be a header; drop it with --skip-lines "
                   "%s=%zu, or keep it with =%zu",
                   line, file, line, line - 1);
}

/* A row of empty cells beside its label looks like a title that a spreadsheet has padded. But a
 * title starts with a word, and does not stand between the header and the rows. */
static enum status doubt_lone_label(const struct layout *layout, const struct lines *lines,
                                    struct error *error)
{
    const struct line *line = layout->header;
    if (!line || layout->delimiter == ' ' || !strchr(line->text, layout->delimiter) ||
        layout_count_cells(layout, line) > 0)
        return STATUS_OK;
    const char *rest = line->text;
    struct cell label;
    bool is_title = cell_next(&rest, layout->delimiter, &label) && cell_is_word(label);
    for (const struct line *above = lines->list; above < line; above++)
        is_title = is_title && layout_count_cells(layout, above) != layout->column_count;
    if (is_title)
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "line %zu has a label and no values (write 0 or nan); if it is a heading, give "
                   "--skip-lines %s=%zu",
                   line->number, layout->options->file, line->number);
}

/* In one column, "about 1.5" is as much a row with a mistake as a header. */
static enum status doubt_header(const struct layout *layout, struct error *error)
{
    if (!layout->header || layout->column_count != 1)
        return STATUS_OK;
    const char *rest = layout_cells(layout, layout->header);
    struct cell word = {0};
    double value;
    while (cell_next(&rest, ' ', &word))
        continue;
    if (!cell_parse(word, '.', false, &value) && !cell_parse(word, ',', false, &value))
        return STATUS_OK;
    return failure(
        error, STATUS_INVALID,
        "line %zu has words before a number; if it is a heading, give --skip-lines %s=%zu",
        layout->header->number, layout->options->file, layout->header->number);
}

/* More names than a row has cells: a column is empty or missing, and nothing says which. A line
 * with spaces may be a sentence, unless the rows leave room for its cells. */
static enum status doubt_long_header(const struct layout *layout, struct error *error)
{
    const struct line *header = layout->header, *row = layout->rows;
    if (!header || layout->delimiter == ' ' || header->number + 1 != row->number)
        return STATUS_OK;
    const size_t count = layout_count_cells(layout, header);
    const bool has_room = row->text[strlen(row->text) - 1] == layout->delimiter;
    if (count <= layout->column_count || (strchr(header->text, ' ') && !has_room))
        return STATUS_OK;
    return failure(error, STATUS_INVALID,
                   "line %zu names %zu columns, but line %zu has values in %zu; to read those, "
                   "give --skip-lines %s=%zu",
                   header->number, count, row->number, layout->column_count, layout->options->file,
                   header->number);
}

enum status layout_settle(struct layout *layout, const struct lines *lines, struct error *error)
{
    const struct survey survey = survey_rows(layout);
    if (doubt_first_row(layout, error) || doubt_lone_label(layout, lines, error) ||
        doubt_header(layout, error) || doubt_long_header(layout, error) ||
        doubt_commas(layout, &survey, error) || layout_doubt_labels(layout, lines, error))
        return STATUS_INVALID;
    return settle_decimal(layout, &survey, error);
}
