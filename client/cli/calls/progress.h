/* A line on standard error that follows a long transfer, if that is a terminal. */
#ifndef CLIENT_CLI_CALLS_PROGRESS_H
#define CLIENT_CLI_CALLS_PROGRESS_H

#include <gemmd.h>
#include <stdbool.h>

#include "proto/base/error.h"

struct progress {
    const char *verb;
    uint64_t total_bytes; /* Of all the calls that it will follow; 0 when there is one. */
    uint64_t done_bytes;
    double start_seconds, drawn_seconds;
};

struct progress progress_start(const char *verb, uint64_t total_bytes);

/* Waits for a call, and frees it. */
enum status progress_follow(struct progress *progress, gemmd_call *call, struct error *error);

/* Erases the line. */
void progress_end(const struct progress *progress);

/* All three, for one call. */
enum status progress_wait(const char *verb, gemmd_call *call, struct error *error);

#endif
