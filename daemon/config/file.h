/* The config file's syntax: INI, with the sections [daemon], [defaults] and [tenant NAME]. */
#ifndef DAEMON_CONFIG_FILE_H
#define DAEMON_CONFIG_FILE_H

#include <stdio.h>

#include "daemon/config/config.h"

/* Sets what `file` says. It stops at the first error, which reads "PATH:LINE: KEY: why". */
enum status config_file_read(struct config *config, FILE *file, const char *path,
                             struct error *error);

#endif
