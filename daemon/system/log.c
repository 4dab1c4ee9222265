#include "daemon/system/log.h"

#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "proto/base/name.h"

enum {
    TEXT_BYTES = 1000,
    PREFIX_BYTES = 32,
    ESCAPE_BYTES = 4
};

static const struct {
    const char *journal, *plain;
} prefixes[] = {
    [LOG_LEVEL_ERROR] = {"<3>", "gemmd: error: "},
    [LOG_LEVEL_WARNING] = {"<4>", "gemmd: warning: "},
    [LOG_LEVEL_INFO] = {"<6>", "gemmd: "},
    [LOG_LEVEL_DEBUG] = {"<7>", "gemmd: debug: "},
};

static atomic_int threshold = LOG_LEVEL_INFO;

void log_set_level(enum log_level level)
{
    threshold = (int)level;
}

/* The variable is inherited by children whose standard error goes elsewhere, so it names the
 * stream. */
static bool stderr_is_journal(void)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat file;
    if (!journal || fstat(STDERR_FILENO, &file) != 0)
        return false;
    char stream[48];
    snprintf(stream, sizeof stream, "%ju:%ju", (uintmax_t)file.st_dev, (uintmax_t)file.st_ino);
    return strcmp(journal, stream) == 0;
}

static char *append_escaped(char *end, const char *text)
{
    for (size_t left = strlen(text), step; left > 0; text += step, left -= step) {
        step = name_character_length(text, left);
        if (step > 0) {
            end = mempcpy(end, text, step);
        } else {
            end += snprintf(end, ESCAPE_BYTES + 1, "\\x%02x", (unsigned char)*text);
            step = 1;
        }
    }
    return end;
}

void log_write(enum log_level level, const char *format, ...)
{
    if ((int)level > threshold)
        return;
    const int saved_errno = errno;

    char text[TEXT_BYTES];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    char line[PREFIX_BYTES + ESCAPE_BYTES * TEXT_BYTES];
    char *end = stpcpy(line, stderr_is_journal() ? prefixes[level].journal : prefixes[level].plain);
    end = append_escaped(end, text);
    *end++ = '\n';

    /* One write, shorter than PIPE_BUF, so that the lines of two threads never mix. */
    while (write(STDERR_FILENO, line, (size_t)(end - line)) < 0 && errno == EINTR)
        continue;
    errno = saved_errno;
}
