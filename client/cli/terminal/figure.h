/* Figures for people to read. Each is a value, for use within one call of printf. */
#ifndef CLIENT_CLI_TERMINAL_FIGURE_H
#define CLIENT_CLI_TERMINAL_FIGURE_H

#include "proto/problem/checkpoint.h"

struct figure {
    char text[LIMIT_RANK * sizeof "2147483647x"];
};

struct figure figure_bytes(double bytes);              /* 1.5 MiB */
struct figure figure_count(double count);              /* 12.3k */
struct figure figure_seconds(double seconds);          /* 45 us */
struct figure figure_sides(const struct shape *shape); /* 16x4096 */

#endif
