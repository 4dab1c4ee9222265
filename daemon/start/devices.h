/* The devices that the config asks for. */
#ifndef DAEMON_START_DEVICES_H
#define DAEMON_START_DEVICES_H

#include "daemon/config/config.h"

struct devices {
    struct device *items[LIMIT_DEVICES]; /* Of one model. */
    size_t count;
};

/* Logs each device, and for `auto` why it was chosen: that takes every GPU of the first usable
 * one's model, or else the cpu. Close them after a failure too. */
enum status devices_open(const struct texts *names, const struct device_options *options,
                         struct devices *devices, struct error *error);
void devices_close(struct devices *devices);

/* Checks the kernels on each GPU that `names` stands for, and prints the results. */
enum status devices_self_test(const struct texts *names, struct error *error);

#endif
