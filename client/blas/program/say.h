/* This library's messages. */
#ifndef CLIENT_BLAS_PROGRAM_SAY_H
#define CLIENT_BLAS_PROGRAM_SAY_H

/* Before the program runs. */
void say_init(void);

/* Writes a line to standard error, if that is still the file that the program started with, and has
 * a reader. It leaves stdio's streams alone. Not for a worker, whose descriptors are others. */
void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
