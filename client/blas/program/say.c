#include "client/blas/program/say.h"

#include <poll.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct stat original; /* Zeros, if there was no standard error. */

void say_init(void)
{
    fstat(STDERR_FILENO, &original);
}

static bool is_original(void)
{
    struct stat now;
    return fstat(STDERR_FILENO, &now) == 0 && now.st_dev == original.st_dev &&
           now.st_ino == original.st_ino;
}

/* If so, a write would raise SIGPIPE. */
static bool is_broken(void)
{
    return poll(&(struct pollfd){.fd = STDERR_FILENO}, 1, 0) > 0;
}

void say(const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (is_original() && !is_broken())
        dprintf(STDERR_FILENO, "gemmd_blas: %s\n", text);
}
