#include "daemon/config/options.h"

#include <errno.h>
#include <getopt.h>
#include <string.h>

#include "daemon/config/file.h"
#include "daemon/config/keys.h"

struct flag {
    const char *name, *argument;
    const char *key; /* Of [daemon]. A flag with no argument sets it to true. */
    enum action action;
    const char *help;
};

// clang-format off
static const struct flag flags[] = {
    {"config", "FILE", .help = "read FILE, not " CONFIG_SYSTEM_PATH},
    {"listen", "ENDPOINT", "listen", .help = "ipc://PATH or tcp://HOST:PORT; may repeat"},
    {"insecure", NULL, "insecure", .help = "serve tcp with no keys and no encryption"},
    {"device", "DEVICE", "device", .help = "auto, cpu or cuda:N; may repeat"},
    {"state-dir", "DIR", "state_dir", .help = "keep sets in DIR, so that they outlast the daemon"},
    {"load", "SET=PATH", "load", .help = "publish a checkpoint as system/SET; may repeat"},
    {"metrics", "HOST:PORT", "metrics", .help = "serve /metrics and /health over HTTP"},
    {"check-config", .action = ACTION_CHECK_CONFIG, .help = "check the config, and exit"},
    {"self-test", .action = ACTION_SELF_TEST, .help = "check the GPU's kernels, and exit"},
    {"help", .action = ACTION_HELP, .help = "print this, and exit"},
    {"version", .action = ACTION_VERSION, .help = "print the release, and exit"},
};
// clang-format on

enum {
    FLAG_COUNT = sizeof flags / sizeof *flags,
    FIRST_CODE = 256, /* getopt's code for flags[0], clear of its characters. */
    HELP_COLUMN = 24
};

void options_print_help(FILE *out)
{
    fputs(
        "Usage: gemmd [OPTION]...\n"
        "Serve dense and grouped matrix products to the programs that share this host's GPUs.\n\n",
        out);
    for (const struct flag *flag = flags; flag < flags + FLAG_COUNT; flag++) {
        const int width =
            fprintf(out, "  --%s %s", flag->name, flag->argument ? flag->argument : "");
        fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", flag->help);
    }
    fputs("\nBy default it listens on " CONFIG_SYSTEM_ENDPOINT ", and takes the GPUs, or else\n"
          "the cpu. SIGHUP reloads the config; SIGTERM ends the open requests, then the daemon.\n"
          "Exit status: 0 done, 1 failed, 2 wrong usage. See gemmd(8) and gemmd.conf(5).\n",
          out);
}

/* Gives the next flag, with its argument in optarg; or NULL after the last. */
static enum status next_flag(const struct options *options, const struct flag **flag,
                             struct error *error)
{
    struct option table[FLAG_COUNT + 1] = {0};
    for (int i = 0; i < FLAG_COUNT; i++)
        table[i] = (struct option){flags[i].name, flags[i].argument != NULL, NULL, FIRST_CODE + i};

    const char *word = options->argv[optind ? optind : 1];
    const int code = getopt_long(options->argc, options->argv, "+:h", table, NULL);
    *flag = NULL;
    if (code == ':')
        return failure(error, STATUS_INVALID, "%s needs a value", word);
    if (code == '?')
        return failure(error, STATUS_INVALID, "unknown option '%s'", word);
    if (code == -1 && optind < options->argc)
        return failure(error, STATUS_INVALID, "unexpected argument '%s'", options->argv[optind]);
    for (int i = 0; i < FLAG_COUNT; i++)
        if (code == FIRST_CODE + i || (code == 'h' && flags[i].action == ACTION_HELP))
            *flag = &flags[i];
    return STATUS_OK;
}

static enum status apply_flag(const struct flag *flag, bool repeated, struct options *options,
                              struct config *config, struct error *error)
{
    if (flag->key) {
        if (!repeated)
            config_unset(config, flag->key);
        return config_set(config, SECTION_DAEMON, flag->key, optarg ? optarg : "true", error);
    }
    if (flag->action != ACTION_SERVE)
        options->action = flag->action;
    else if (repeated)
        return failure(error, STATUS_INVALID, "given twice, but it takes one value");
    else
        options->config_path = optarg;
    return STATUS_OK;
}

static enum status apply_flags(struct options *options, struct config *config, struct error *error)
{
    bool seen[FLAG_COUNT] = {0};
    optind = 0;
    for (;;) {
        const struct flag *flag;
        if (next_flag(options, &flag, error))
            return error->status;
        if (!flag)
            return STATUS_OK;
        if (apply_flag(flag, seen[flag - flags] && flag->argument, options, config, error))
            return failure(error, error->status, "--%s: %s", flag->name, error->message);
        seen[flag - flags] = true;
    }
}

enum status options_parse(int argc, char **argv, struct options *options, struct error *error)
{
    *options = (struct options){.argc = argc, .argv = argv};
    struct config scratch;
    config_init(&scratch);
    const enum status status = apply_flags(options, &scratch, error);
    config_fini(&scratch);
    return status;
}

static enum status read_file(const char *given_path, struct config *config, struct error *error)
{
    const char *path = given_path ? given_path : CONFIG_SYSTEM_PATH;
    FILE *file = fopen(path, "re");
    if (!file && !given_path && errno == ENOENT)
        return STATUS_OK;
    if (!file)
        return failure(error, STATUS_INVALID, "cannot read %s: %s", path, strerror(errno));
    const enum status status = config_file_read(config, file, path, error);
    fclose(file);
    return status;
}

enum status options_load_config(const struct options *options, struct config *config,
                                struct error *error)
{
    struct options again = *options;
    config_init(config);
    if (!read_file(options->config_path, config, error) && !apply_flags(&again, config, error) &&
        !config_finish(config, error))
        return STATUS_OK;
    config_fini(config);
    return error->status;
}
