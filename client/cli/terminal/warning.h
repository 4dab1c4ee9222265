/* What a user should know of a run that succeeds. */
#ifndef CLIENT_CLI_TERMINAL_WARNING_H
#define CLIENT_CLI_TERMINAL_WARNING_H

#include "proto/files/input.h"

/* One line on standard error. */
warning_function warning_print;

#endif
