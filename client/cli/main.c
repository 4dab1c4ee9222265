/* gemmctl: libgemmd on the command line. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "client/cli/calls/library.h"
#include "client/cli/commands/commands.h"

enum {
    EXIT_USAGE = 2
};

static void print_overview(void)
{
    puts("Usage: gemmctl COMMAND [OPTION]...\n\nCommands:");
    for (const struct command *command = commands; command->name; command++)
        printf("  %-8s %-13s%s%s\n", command->name, command->operands,
               strlen(command->operands) > 13 ? "\n                         " : " ",
               command->summary);
    puts("\nOptions:");
    flags_print_help(CONNECTION_FLAGS | FLAGS(FLAG_HELP, FLAG_VERSION));
    puts("\nExamples:\n"
         "  gemmctl matmul a.npy b.npy -o d.npy\n"
         "  gemmctl put fc1 weights.npy\n"
         "  gemmctl matmul x.npy @fc1 --activation gelu -o y.npy\n\n"
         "'gemmctl COMMAND --help' has more. Exit status: 0 done, 1 failed, 2 wrong usage.");
}

static void print_group(const char *title, uint64_t flags)
{
    if (!flags)
        return;
    printf("\n%s:\n", title);
    flags_print_help(flags);
}

static void print_help(const struct command *command)
{
    printf("gemmctl %s: %s\n\nUsage: gemmctl %s %s%s\n\n%s", command->name, command->summary,
           command->name, command->flags ? "[OPTION]... " : "", command->operands,
           command->details);
    print_group("Options", command->flags & ~(TEXT_FLAGS | CONNECTION_FLAGS));
    print_group("For text that can be read in two ways", command->flags & TEXT_FLAGS);
    print_group("Connection", command->flags & CONNECTION_FLAGS);
}

static enum status find_command(const char *name, const struct command **found, struct error *error)
{
    for (const struct command *command = commands; command->name; command++)
        if (strcmp(name, command->name) == 0) {
            *found = command;
            return STATUS_OK;
        }
    return failure(error, STATUS_INVALID, "'%s' is not a command", input_quotable(name));
}

static bool is_mentioned(const struct arguments *arguments, const char *file)
{
    for (int i = 1; i < arguments->operand_count; i++)
        if (strcmp(arguments->operands[i], file) == 0)
            return true;
    for (size_t i = 0; i < arguments->setting_count; i++)
        if (!(FLAG(arguments->settings[i].flag) & (FLAG(FLAG_OUTPUT) | FLAG(FLAG_VALUES))) &&
            strcmp(arguments->settings[i].text, file) == 0)
            return true;
    return false;
}

static enum status check_flags(const struct command *command, const struct arguments *arguments,
                               struct error *error)
{
    static const enum flag needs[][2] = {{FLAG_BETA, FLAG_ADD}, {FLAG_RAGGED, FLAG_SIZES}};
    for (size_t i = 0; i < arguments->setting_count; i++) {
        const struct setting *setting = &arguments->settings[i];
        if (!(command->flags & FLAG(setting->flag)))
            return failure(error, STATUS_INVALID, "%s takes no --%s", command->name,
                           flag_name(setting->flag));
        if (setting->file && !is_mentioned(arguments, setting->file))
            return failure(error, STATUS_INVALID, "--%s names '%s', which is not an input",
                           flag_name(setting->flag), input_quotable(setting->file));
    }
    for (enum flag flag = 0; flag < FLAG_END; flag++)
        if ((command->required_flags & FLAG(flag)) && !arguments_text(arguments, flag))
            return failure(error, STATUS_INVALID, "%s needs --%s", command->name, flag_name(flag));
    for (size_t i = 0; i < sizeof needs / sizeof *needs; i++)
        if (arguments_text(arguments, needs[i][0]) && !arguments_text(arguments, needs[i][1]))
            return failure(error, STATUS_INVALID, "--%s needs --%s", flag_name(needs[i][0]),
                           flag_name(needs[i][1]));
    return STATUS_OK;
}

static enum status check_usage(const struct command *command, const struct arguments *arguments,
                               struct error *error)
{
    if (!command)
        return failure(error, STATUS_INVALID, "give a command");
    const int count = arguments->operand_count - 1;
    if (count < command->least_operands || count > command->most_operands)
        return failure(error, STATUS_INVALID, "usage: gemmctl %s %s", command->name,
                       command->operands);
    return check_flags(command, arguments, error);
}

static int refuse_usage(const struct command *command, const struct error *error)
{
    fprintf(stderr, "gemmctl: %s\nTry 'gemmctl %s%s--help'.\n", error->message,
            command ? command->name : "", command ? " " : "");
    return EXIT_USAGE;
}

static enum status run(const struct command *command, const struct arguments *arguments,
                       struct error *error)
{
    gemmd *connection = NULL;
    gemmd_options options = GEMMD_OPTIONS_INIT;
    options.endpoint = arguments_text(arguments, FLAG_ENDPOINT);
    options.key_file = arguments_text(arguments, FLAG_KEY_FILE);
    options.server_key = arguments_text(arguments, FLAG_SERVER_KEY);
    options.timeout_ms = (int32_t)(1000 * arguments_number(arguments, FLAG_TIMEOUT, 0));
    options.device = (int32_t)arguments_number(arguments, FLAG_DEVICE, options.device);
    if ((command->flags & CONNECTION_FLAGS) &&
        library_check(gemmd_connect(&options, &connection), error))
        return error->status;
    const enum status status = command->run(arguments, connection, error);
    gemmd_close(connection);
    return status;
}

int main(int count, char **words)
{
    struct arguments arguments;
    struct error error;
    const struct command *command = NULL;
    signal(SIGXFSZ, SIG_IGN); /* So that the write fails, and the file is removed. */
    if (arguments_parse(&arguments, count, words, &error) ||
        (arguments.operand_count > 0 && find_command(arguments.operands[0], &command, &error)))
        return refuse_usage(NULL, &error);

    enum status status = STATUS_OK;
    if (arguments_text(&arguments, FLAG_VERSION))
        printf("gemmctl %s\n", GEMMD_RELEASE);
    else if (arguments_text(&arguments, FLAG_HELP) && command)
        print_help(command);
    else if (arguments_text(&arguments, FLAG_HELP))
        print_overview();
    else if (check_usage(command, &arguments, &error))
        return refuse_usage(command, &error);
    else
        status = run(command, &arguments, &error);

    if (!status && (fflush(stdout) != 0 || ferror(stdout)))
        status = failure(&error, STATUS_STORAGE, "cannot print: %s", strerror(errno));
    if (status)
        fprintf(stderr, "gemmctl: %s\n", error.message);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
