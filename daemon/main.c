#include <stdlib.h>

#include "daemon/service.h"
#include "daemon/start/devices.h"
#include "daemon/start/listeners.h"

enum {
    EXIT_USAGE = 2
};

static enum status check_config(const struct config *config, struct error *error)
{
    struct listeners listeners;
    const enum status status = listeners_init(&listeners, config, error);
    listeners_fini(&listeners);
    if (!status)
        log_info("the config is valid");
    return status;
}

static enum status run(const struct options *options, struct error *error)
{
    struct config config;
    if (options_load_config(options, &config, error))
        return error->status;
    log_set_level(config.log_level);

    enum status status;
    if (options->action == ACTION_CHECK_CONFIG)
        status = check_config(&config, error);
    else if (options->action == ACTION_SELF_TEST)
        status = devices_self_test(&config.devices, error);
    else
        status = service_run(options, &config, error);
    config_fini(&config);
    return status;
}

int main(int argc, char **argv)
{
    struct options options;
    struct error error;
    if (options_parse(argc, argv, &options, &error)) {
        log_error("%s; see gemmd --help", error.message);
        return EXIT_USAGE;
    }
    if (options.action == ACTION_HELP) {
        options_print_help(stdout);
    } else if (options.action == ACTION_VERSION) {
        puts("gemmd " GEMMD_RELEASE);
    } else if (run(&options, &error)) {
        log_error("%s", error.message);
        return EXIT_FAILURE;
    }
    return fflush(stdout) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
