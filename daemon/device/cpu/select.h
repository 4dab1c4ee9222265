/* Does a select pass on the calling thread. */
#ifndef DAEMON_DEVICE_CPU_SELECT_H
#define DAEMON_DEVICE_CPU_SELECT_H

#include "proto/problem/pass.h"

void cpu_select_run(const struct pass *pass);

#endif
