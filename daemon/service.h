/* One daemon, from its start to its end. */
#ifndef DAEMON_SERVICE_H
#define DAEMON_SERVICE_H

#include "daemon/config/options.h"

/* Serves until a signal has drained it. On SIGHUP it reads the config again, as `options` say.
 * It ends the process itself when a device is lost, with status 1, or a drain runs out of time. */
enum status service_run(const struct options *options, struct config *config, struct error *error);

#endif
