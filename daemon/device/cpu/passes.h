/* Does a pass on the calling thread. */
#ifndef DAEMON_DEVICE_CPU_PASSES_H
#define DAEMON_DEVICE_CPU_PASSES_H

#include "proto/problem/pass.h"

void cpu_pass_run(const struct pass *pass);

#endif
