/* The command line. */
#ifndef CLIENT_CLI_COMMANDS_ARGUMENTS_H
#define CLIENT_CLI_COMMANDS_ARGUMENTS_H

#include <gemmd.h>
#include <stdio.h>

#include "client/cli/text/text.h"

/* In the order of the help. Each command takes runs of them. */
enum flag {
    FLAG_OUTPUT,
    FLAG_DTYPE,
    FLAG_OUT_DTYPE,
    FLAG_TRANSPOSE_A,
    FLAG_TRANSPOSE_B,
    FLAG_ALPHA,
    FLAG_ADD,
    FLAG_BETA,
    FLAG_BIAS,
    FLAG_SCALE_A,
    FLAG_SCALE_B,
    FLAG_ACTIVATION,
    FLAG_TF32,
    FLAG_FORMAT,
    FLAG_BLOCK,
    FLAG_RAGGED,
    FLAG_SIZES,
    FLAG_K,
    FLAG_VALUES,
    FLAG_SMALLEST,
    FLAG_PUBLISH,
    FLAG_IF_ABSENT,
    FLAG_JSON,
    FLAG_INTERVAL,
    FLAG_COUNT,
    FLAG_DELIMITER,
    FLAG_DECIMAL,
    FLAG_SKIP_LINES,
    FLAG_SKIP_COLUMNS,
    FLAG_ENDPOINT,
    FLAG_KEY_FILE,
    FLAG_SERVER_KEY,
    FLAG_TIMEOUT,
    FLAG_DEVICE,
    FLAG_HELP,
    FLAG_VERSION,
    FLAG_END
};

#define FLAGS(first, last) ((UINT64_C(2) << (last)) - (UINT64_C(1) << (first)))
#define FLAG(flag) FLAGS(flag, flag)
#define TEXT_FLAGS FLAGS(FLAG_DELIMITER, FLAG_SKIP_COLUMNS)
#define CONNECTION_FLAGS FLAGS(FLAG_ENDPOINT, FLAG_DEVICE)

/* One use of a flag. Those about text may be repeated, each time for one file. */
struct setting {
    enum flag flag;
    const char *file; /* NULL for every file. */
    const char *text;
    double number; /* A number's value, or what a word stands for. */
};

struct arguments {
    struct setting settings[64];
    size_t setting_count;
    char **operands; /* The first names the command. */
    int operand_count;
};

/* Fails on an unknown or repeated flag, and on a value that its flag does not take. */
enum status arguments_parse(struct arguments *arguments, int count, char **words,
                            struct error *error);

/* NULL, or `fallback`, when the flag was not given. One that takes no value has the text "". */
const char *arguments_text(const struct arguments *arguments, enum flag flag);
double arguments_number(const struct arguments *arguments, enum flag flag, double fallback);

/* The sides of --block, which stay as they are without it. */
void arguments_block(const struct arguments *arguments, int64_t *rows, int64_t *cols);

struct text_options arguments_text_options(const struct arguments *arguments, const char *file);

/* Without its dashes. */
const char *flag_name(enum flag flag);

void flags_print_help(uint64_t flags);

#endif
