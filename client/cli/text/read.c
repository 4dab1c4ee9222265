#include "client/cli/text/text.h"

#include <stdio.h>
#include <string.h>

#include "client/cli/text/layout.h"

/* Ends a message with the flag that is likeliest to help, if any is. */
static enum status advise(const struct layout *layout, const struct line *row, size_t column,
                          struct cell cell, struct error *error)
{
    const struct text_options *options = layout->options;
    const struct line *last = &layout->rows[layout->row_count - 1];
    const char *rest = layout_cells(layout, last);
    struct cell below;
    double value;
    if (options->decimal == TEXT_DETECT &&
        (cell_parse(cell, '.', true, &value) || cell_parse(cell, ',', true, &value)))
        return failure(error, STATUS_INVALID,
                       "%s; for grouped thousands, give --decimal %s=point or =comma",
                       error->message, options->file);
    if (row != layout->rows)
        return STATUS_INVALID;
    if (column == 0 && layout->column_count > 1 && cell_next(&rest, layout->delimiter, &below) &&
        !cell_parse(below, layout->decimal, true, &value))
        return failure(error, STATUS_INVALID,
                       "%s; if that column labels the rows, give --skip-columns %s=%d",
                       error->message, options->file,
                       options->skip_columns > 0 ? options->skip_columns + 1 : 1);
    if (row == last || layout->header || !cell_is_word(cell))
        return STATUS_INVALID;
    return failure(error, STATUS_INVALID, "%s; if the line is a heading, give --skip-lines %s=%zu",
                   error->message, options->file, row->number);
}

static enum status refuse_cell(const struct layout *layout, const struct line *row, size_t column,
                               struct cell cell, struct error *error)
{
    const int skipped = layout->options->skip_columns;
    const size_t shown = column + 1 + (size_t)(skipped > 0 ? skipped : 0);
    if (cell.length == 0)
        error_format(error, STATUS_INVALID, "line %zu, column %zu is empty (write 0 or nan)",
                     row->number, shown);
    else
        error_format(error, STATUS_INVALID, "line %zu, column %zu: '%s' is not a number",
                     row->number, shown, cell_quote(cell).text);
    return advise(layout, row, column, cell, error);
}

static enum status check_lengths(const struct layout *layout, struct error *error)
{
    const struct line *first = layout->rows;
    if (layout->column_count == 0)
        return failure(error, STATUS_INVALID, "line %zu has no columns left", first->number);
    for (size_t i = 1; i < layout->row_count; i++) {
        const size_t count = layout_count_cells(layout, &first[i]);
        if (count == layout->column_count)
            continue;
        if (count == 0)
            return failure(error, STATUS_INVALID,
                           "line %zu has a label and no values (write 0 or nan)", first[i].number);
        error_format(error, STATUS_INVALID, "line %zu has %zu column%s, but line %zu has %zu",
                     first[i].number, count, count == 1 ? "" : "s", first->number,
                     layout->column_count);
        if (layout->delimiter == ',' && count + layout->column_count == 3)
            return failure(error, STATUS_INVALID, "%s; for decimal commas, give --decimal %s=comma",
                           error->message, layout->options->file);
        if (i == 1)
            return failure(error, STATUS_INVALID,
                           "%s; if that is a heading, give --skip-lines %s=%zu", error->message,
                           layout->options->file, first->number);
        return STATUS_INVALID;
    }
    return STATUS_OK;
}

static enum status parse_rows(const struct layout *layout, warning_function *warn, double *values,
                              struct error *error)
{
    const bool grouped = layout->options->decimal != TEXT_DETECT;
    size_t zeroed = 0, rounded = 0;
    for (const struct line *row = layout->rows; row < layout->rows + layout->row_count; row++) {
        const char *rest = layout_cells(layout, row);
        struct cell cell;
        for (size_t column = 0; cell_next(&rest, layout->delimiter, &cell); column++, values++) {
            if (!cell_parse(cell, layout->decimal, grouped, values))
                return refuse_cell(layout, row, column, cell, error);
            *(*values == 0 ? &zeroed : &rounded) += cell_is_altered(cell, *values);
        }
    }
    const size_t count = layout->row_count * layout->column_count;
    if (zeroed)
        input_warn(warn, layout->options->file, "f64 flushes %zu of %zu values to zero", zeroed,
                   count);
    if (rounded)
        input_warn(warn, layout->options->file, "f64 rounds %zu of %zu integers", rounded, count);
    return STATUS_OK;
}

static enum status read_matrix(const struct lines *lines, const struct load_options *options,
                               struct checkpoint *checkpoint, struct error *error)
{
    struct layout layout;
    if (lines->count == 0)
        return failure(error, STATUS_INVALID, "it has no numbers");
    layout_find(&layout, lines, options->context);
    const struct shape shape = {
        ELEMENT_F64, 2, {(int64_t)layout.row_count, (int64_t)layout.column_count}};
    if (layout_check_declared(&layout, lines, error) || check_lengths(&layout, error) ||
        layout_settle(&layout, lines, error) || checkpoint_add(checkpoint, "", 0, &shape, error) ||
        checkpoint_map(checkpoint, error))
        return error->status;
    layout_warn_of_comments(&layout, lines, options->warn);
    return parse_rows(&layout, options->warn, (double *)checkpoint->data, error);
}

enum status text_read(const struct input *input, const struct load_options *options,
                      struct checkpoint *checkpoint, struct error *error)
{
    const int skip = ((const struct text_options *)options->context)->skip_lines;
    struct lines lines;
    enum status status = lines_read(&lines, input, skip > 0 ? (size_t)skip : 0, error);
    if (!status)
        status = read_matrix(&lines, options, checkpoint, error);
    lines_fini(&lines);
    return status;
}
