/* inih splits a line into its key and value. Lines and sections are followed here, because by
 * itself it would do these things in silence: cut a long line or a long section name short, pass
 * over a section with no keys, and join an indented line to the one before. */
#include "daemon/config/file.h"

#include <ctype.h>
#include <errno.h>
#include <ini.h>
#include <string.h>

#include "daemon/config/keys.h"
#include "daemon/config/tenants.h"
#include "proto/wire/key.h"

#define SYNTAX "expected KEY = VALUE, [SECTION] or a # comment"
#define LETTERS "abcdefghijklmnopqrstuvwxyz"
#define BLANKS " \t\r"
#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct reader {
    struct config *config;
    FILE *file;
    int line;
    enum section section; /* SECTION_COUNT before the first. */
    struct error error;
};

/* False at the end of the file, or on an error. A comment may be of any length. */
static bool read_line(struct reader *reader, char *line, size_t size)
{
    size_t length = 0;
    bool is_comment = false;
    int c;
    reader->line++;
    while ((c = getc(reader->file)) != EOF && c != '\n' && c != '\0' && length + 1 < size) {
        is_comment |= length == 0 && (c == '#' || c == ';');
        if (!is_comment && (length > 0 || !isspace(c)))
            line[length++] = (char)c;
        if (reader->line == 1 && length == 3 && memcmp(line, BYTE_ORDER_MARK, 3) == 0)
            length = 0;
    }
    line[length] = '\0';

    if (ferror(reader->file))
        error_format(&reader->error, STATUS_INVALID, "cannot read: %s", strerror(errno));
    else if (c == '\0')
        error_format(&reader->error, STATUS_INVALID, "a NUL byte: this is not a text file");
    else if (c != EOF && c != '\n')
        error_format(&reader->error, STATUS_INVALID, "a line may have %zu bytes", size - 1);
    return !reader->error.status && (c != EOF || length > 0);
}

/* A key in Z85 may hold a '#', but neither as its first character nor after a blank. */
static void cut_comment(char *line)
{
    for (char *at = line; *at; at++)
        if (isblank((unsigned char)at[0]) && (at[1] == '#' || at[1] == ';'))
            at[1] = '\0';
}

static enum status enter_section(struct reader *reader, char *header, struct error *error)
{
    char *end = strchr(header, ']');
    if (!end || end[1 + strspn(end + 1, BLANKS)] != '\0')
        return failure(error, STATUS_INVALID, "a section's line is [NAME] and no more");
    *end = '\0';

    const char *name = header + 1;
    const size_t word = strcspn(name, BLANKS);
    if (strcmp(name, "daemon") == 0) {
        reader->section = SECTION_DAEMON;
    } else if (strcmp(name, "defaults") == 0) {
        reader->section = SECTION_DEFAULTS;
    } else if (word == strlen("tenant") && strncmp(name, "tenant", word) == 0) {
        reader->section = SECTION_TENANT;
        return config_add_tenant(reader->config, name + word + strspn(name + word, BLANKS), error);
    } else {
        return failure(error, STATUS_INVALID, "[%s] is not [daemon], [defaults] or [tenant NAME]",
                       name);
    }
    return STATUS_OK;
}

static enum status set_key(struct reader *reader, const char *key, const char *value,
                           struct error *error)
{
    struct config *config = reader->config;
    if (reader->section == SECTION_COUNT)
        return failure(error, STATUS_INVALID, "a section such as [daemon] must come first");
    if (config_set(config, reader->section, key, value, error))
        return error->status;
    const struct config_tenant *anonymous = config_find_tenant(config, TENANT_ANONYMOUS);
    if (anonymous && anonymous->admin)
        return failure(error, STATUS_INVALID, "anyone can be %s, so it cannot be an administrator",
                       TENANT_ANONYMOUS);
    return STATUS_OK;
}

static int on_key(void *context, const char *section, const char *key, const char *value)
{
    (void)section;
    struct reader *reader = context;
    struct error error;
    if (set_key(reader, key, value, &error))
        error_format(&reader->error, error.status, "%s: %s", key, error.message);
    return key[0] != '\0';
}

static enum status parse_line(struct reader *reader, char *line)
{
    struct error *error = &reader->error;
    cut_comment(line);
    const bool may_be_secret = key_is_valid(line) && line[strspn(line, LETTERS)] != '=';
    if (line[0] == '[')
        enter_section(reader, line, error);
    else if (ini_parse_string(line, on_key, reader) != 0)
        error_format(error, STATUS_INVALID, SYNTAX);
    /* A key file given as the config must not be quoted in the log. */
    if (error->status && may_be_secret)
        error_format(error, STATUS_INVALID, SYNTAX ", but this looks like a CURVE key");
    return error->status;
}

enum status config_file_read(struct config *config, FILE *file, const char *path,
                             struct error *error)
{
    struct reader reader = {.config = config, .file = file, .section = SECTION_COUNT};
    char line[INI_MAX_LINE - 2];
    while (read_line(&reader, line, sizeof line) && !parse_line(&reader, line))
        continue;
    if (!reader.error.status)
        return STATUS_OK;
    return failure(error, reader.error.status, "%s:%d: %s", path, reader.line,
                   reader.error.message);
}
