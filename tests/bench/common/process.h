/* The benchmark's own process, and the helper programs that it talks to a line at a time. */
#ifndef TESTS_BENCH_COMMON_PROCESS_H
#define TESTS_BENCH_COMMON_PROCESS_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Prints the message and exits with status 1, running no exit handlers: CUDA's can hang. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed memory; it dies when there is none. The shared kind stays shared across fork, and lasts
 * as long as the process. */
void *allocate(size_t count, size_t size);
void *allocate_shared(size_t size);

/* The value of an option; anything but a number in [least, most] exits as wrong usage. */
long option_number(const char *option, const char *text, long least, long most);

struct path {
    char text[PATH_MAX];
};

/* A file in the folder of this program. */
struct path path_beside(const char *name);

/* Like fork, but the child is killed when the calling thread ends. */
pid_t fork_bound(void);

struct child {
    pid_t pid;
    int socket; /* Its standard input and output; -1 once it is out of step or gone. */
};

/* A program that cannot be run shows as a child that never answers. */
struct child child_start(const char *const argv[]);

/* Sends a line, whose end the format includes. */
void child_say(struct child *child, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Reads a line, without its end. False, now and from now on, if none comes in time. */
bool child_hear(struct child *child, char *line, size_t size, int timeout_ms);

/* Sends the signal, and waits for the child to end. */
void child_stop(struct child *child, int signal);

#endif
