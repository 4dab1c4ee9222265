#include "client/cli/text/lines.h"

#include <ctype.h>
#include <iconv.h>
#include <stdlib.h>
#include <string.h>

static enum status no_memory(struct error *error)
{
    return failure(error, STATUS_NO_MEMORY, "no memory for its text");
}

/* What Excel calls Unicode text, and what Windows PowerShell writes. */
static enum status decode_utf16(char **text, size_t *length, struct error *error)
{
    size_t room = 2 * *length, left = *length;
    char *decoded = calloc(room + 1, 1), *from = *text, *to = decoded;
    if (!decoded)
        return no_memory(error);
    iconv_t decoder = iconv_open("UTF-8", "UTF-16");
    bool valid = false;
    if ((intptr_t)decoder != -1) {
        valid = iconv(decoder, &from, &left, &to, &room) != (size_t)-1;
        iconv_close(decoder);
    }
    free(*text);
    *text = decoded;
    *length = (size_t)(to - decoded);
    return valid ? STATUS_OK : failure(error, STATUS_INVALID, "it is not valid UTF-16");
}

/* Spells in ASCII what matters to a number, and ends each line with '\n'. */
static void simplify(char *text)
{
    static const char *const forms[][2] = {
        {"\r\n", "\n"},  {"\r", "\n"},    {"\x1a", ""},    {"\ufeff", ""},
        {"\u00a0", " "}, {"\u202f", " "}, {"\u2212", "-"},
    };
    const size_t count = sizeof forms / sizeof *forms;
    char *to = text;
    for (const char *from = text; *from;) {
        size_t i = *from >= ' ' && *from <= '~' ? count : 0;
        while (i < count && strncmp(from, forms[i][0], strlen(forms[i][0])) != 0)
            i++;
        if (i == count) {
            *to++ = *from++;
        } else {
            from += strlen(forms[i][0]);
            to = mempcpy(to, forms[i][1], strlen(forms[i][1]));
        }
    }
    *to = '\0';
}

/* A spreadsheet's "#N/A" or "####" stands where a number was, and starts no comment. */
static bool is_comment(const char *line)
{
    line += strspn(line, " \t");
    return line[0] == '#' && !isupper((unsigned char)line[1]) && line[1] != '#';
}

static bool is_blank(const char *line)
{
    return line[strspn(line, " \t,;|")] == '\0';
}

static const char CELL_ENDS[] = ",;|\t\n";

static bool ends_with_value(const char *start, const char *end)
{
    const char *value = end;
    while (value > start && strchr("0123456789.eE+- ", value[-1]))
        value--;
    return value > start && strchr(CELL_ENDS, value[-1]) && isdigit((unsigned char)end[-1]);
}

/* The quote that ends the cell which `quote` opens, or NULL if it is a stray mark. So is one that
 * would take in a row's values, as where a vocabulary has the word '"'. */
static char *find_closing_quote(char *quote)
{
    char *end = strchr(quote + 1, '"');
    while (end && end[1] == '"')
        end = strchr(end + 2, '"');
    if (!end || !strchr(CELL_ENDS, end[1]))
        return NULL;
    const char *line_end = memchr(quote, '\n', (size_t)(end - quote));
    return line_end && ends_with_value(quote, line_end) ? NULL : end;
}

/* A spreadsheet saves a cell whose text wraps in quotes, with its line breaks. This turns those of
 * the first line of `text` into spaces, and counts them. */
static size_t unwrap_cells(char *text)
{
    size_t breaks = 0;
    for (char *at = text; *(at += strcspn(at, "\"\n")) == '"'; at++) {
        const char *end = at == text || strchr(CELL_ENDS, at[-1]) ? find_closing_quote(at) : NULL;
        for (; end && at < end; at++)
            if (*at == '\n') {
                *at = ' ';
                breaks++;
            }
    }
    return breaks;
}

static enum status split(struct lines *lines, size_t skip, struct error *error)
{
    size_t most = 1;
    for (const char *at = lines->text; (at = strchr(at, '\n')); at++)
        most++;
    lines->list = calloc(most, sizeof *lines->list);
    lines->comments = calloc(most, sizeof *lines->comments);
    if (!lines->list || !lines->comments)
        return no_memory(error);
    char *rest = lines->text;
    for (size_t number = 1, breaks; rest; number += 1 + breaks) {
        breaks = number <= skip || is_comment(rest) ? 0 : unwrap_cells(rest);
        const char *text = strsep(&rest, "\n");
        if (number <= skip || is_blank(text))
            continue;
        if (is_comment(text))
            lines->comments[lines->comment_count++] = (struct line){text, number};
        else
            lines->list[lines->count++] = (struct line){text, number};
    }
    return STATUS_OK;
}

enum status lines_read(struct lines *lines, const struct input *input, size_t skip,
                       struct error *error)
{
    *lines = (struct lines){0};
    size_t length = input->size_bytes;
    enum status status = input_read_text(input, 0, length, &lines->text, error);
    if (status)
        return status;
    if (strncmp(lines->text, "\xff\xfe", 2) == 0 || strncmp(lines->text, "\xfe\xff", 2) == 0)
        status = decode_utf16(&lines->text, &length, error);
    if (status)
        return status;
    if (strlen(lines->text) != length)
        return failure(error, STATUS_INVALID,
                       "this is not .npy, safetensors or text: byte %zu is zero",
                       strlen(lines->text));
    simplify(lines->text);
    return split(lines, skip, error);
}

void lines_fini(struct lines *lines)
{
    free(lines->text);
    free(lines->list);
    free(lines->comments);
}

static bool is_delimiter(char c, char delimiter)
{
    return c == delimiter || (delimiter == ' ' && c == '\t');
}

static struct cell trimmed(const char *start, const char *end)
{
    while (start < end && isblank((unsigned char)*start))
        start++;
    while (start < end && isblank((unsigned char)end[-1]))
        end--;
    return (struct cell){start, (size_t)(end - start)};
}

bool cell_next(const char **rest, char delimiter, struct cell *cell)
{
    const char *start = *rest, *end = start;
    while (*end == delimiter || isblank((unsigned char)*end))
        end++;
    if (*end == '\0')
        return false;
    if (delimiter == ' ')
        start = end;
    bool quoted = false;
    for (end = start; *end && (quoted || !is_delimiter(*end, delimiter)); end++)
        quoted ^= *end == '"';
    *rest = end + (*end != '\0');
    *cell = trimmed(start, end);
    if (cell->length >= 2 && cell->text[0] == '"' && cell->text[cell->length - 1] == '"')
        *cell = trimmed(cell->text + 1, cell->text + cell->length - 1);
    return true;
}
