#include "tests/bench/common/process.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

void die(const char *format, ...)
{
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    fflush(stdout);
    fprintf(stderr, "gemmd-bench: %s\n", message);
    _exit(1);
}

void *allocate(size_t count, size_t size)
{
    void *memory = calloc(count > 0 ? count : 1, size);
    if (!memory)
        die("no memory for %zu items of %zu bytes", count, size);
    return memory;
}

void *allocate_shared(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED)
        die("cannot map %zu bytes: %s", size, strerror(errno));
    return memory;
}

long option_number(const char *option, const char *text, long least, long most)
{
    char *end;
    const long number = strtol(text, &end, 10);
    if (end == text || *end || number < least || number > most) {
        fprintf(stderr, "gemmd-bench: %s takes a number from %ld to %ld, not '%s'\n", option, least,
                most, text);
        exit(2);
    }
    return number;
}

struct path path_beside(const char *name)
{
    struct path path = {{0}};
    const size_t name_size = strlen(name) + 1;
    const ssize_t length = readlink("/proc/self/exe", path.text, sizeof path.text - name_size);
    char *slash = length > 0 ? strrchr(path.text, '/') : NULL;
    if (!slash)
        die("cannot find this program's folder: %s", strerror(errno));
    memcpy(slash + 1, name, name_size);
    return path;
}

pid_t fork_bound(void)
{
    const pid_t parent = getpid();
    fflush(NULL);
    const pid_t pid = fork();
    if (pid < 0)
        die("cannot fork: %s", strerror(errno));
    if (pid == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || getppid() != parent))
        _exit(1);
    return pid;
}

struct child child_start(const char *const argv[])
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        die("cannot make a socket pair: %s", strerror(errno));
    const pid_t pid = fork_bound();
    if (pid == 0) {
        dup2(ends[1], STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        execvp(argv[0], (char *const *)argv);
        _exit(127);
    }
    close(ends[1]);
    return (struct child){.pid = pid, .socket = ends[0]};
}

void child_say(struct child *child, const char *format, ...)
{
    char *line;
    va_list arguments;
    va_start(arguments, format);
    const int length = vasprintf(&line, format, arguments);
    va_end(arguments);
    if (length < 0)
        die("no memory for a line");
    /* A failure shows when the answer does not come. */
    if (child->socket >= 0)
        (void)send(child->socket, line, (size_t)length, MSG_NOSIGNAL);
    free(line);
}

static void hang_up(struct child *child)
{
    if (child->socket >= 0)
        close(child->socket);
    child->socket = -1;
}

/* It reads a byte at a time, so that no buffer is lost with a forked reader. */
bool child_hear(struct child *child, char *line, size_t size, int timeout_ms)
{
    struct pollfd readable = {.fd = child->socket, .events = POLLIN};
    size_t length = 0;
    char byte;
    while (child->socket >= 0 && poll(&readable, 1, timeout_ms) == 1 &&
           read(child->socket, &byte, 1) == 1) {
        if (byte == '\n') {
            line[length] = '\0';
            return true;
        }
        if (length + 1 < size)
            line[length++] = byte;
    }
    line[0] = '\0';
    hang_up(child);
    return false;
}

void child_stop(struct child *child, int signal)
{
    hang_up(child);
    if (child->pid <= 0)
        return;
    kill(child->pid, signal);
    waitpid(child->pid, NULL, 0);
    child->pid = 0;
}
