/* What gemmctl can do. Each runs once main has checked its arguments and connected. */
#ifndef CLIENT_CLI_COMMANDS_COMMANDS_H
#define CLIENT_CLI_COMMANDS_COMMANDS_H

#include "client/cli/commands/arguments.h"

/* `connection` is NULL for a command that takes no connection flags. */
typedef enum status command_function(const struct arguments *arguments, gemmd *connection,
                                     struct error *error);

command_function command_ping, command_stats, command_top, command_keygen;
command_function command_ls, command_put, command_append, command_get, command_rm;
command_function command_matmul, command_topk;
command_function command_load, command_unload, command_warm, command_sessions, command_end;

struct command {
    const char *name, *operands, *summary, *details;
    int least_operands, most_operands;
    uint64_t flags, required_flags;
    command_function *run;
};

/* Ended by one with no name. */
extern const struct command commands[];

#endif
