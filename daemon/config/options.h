/* The command line. Most flags stand for a key of [daemon], and replace what the file says. */
#ifndef DAEMON_OPTIONS_H
#define DAEMON_OPTIONS_H

#include <stdio.h>

#include "daemon/config/config.h"

enum action {
    ACTION_SERVE,
    ACTION_CHECK_CONFIG,
    ACTION_SELF_TEST,
    ACTION_HELP,
    ACTION_VERSION
};

struct options {
    enum action action;
    const char *config_path; /* NULL for the system's, which need not exist. */
    int argc;
    char **argv;
};

/* A failure is wrong usage. `argv` outlives the options. */
enum status options_parse(int argc, char **argv, struct options *options, struct error *error);

/* Reads the config file as it is now, with the flags over it. After a failure, there is no config
 * to free. */
enum status options_load_config(const struct options *options, struct config *config,
                                struct error *error);

void options_print_help(FILE *out);

#endif
