/* Reserving all the memory that a task needs, before it is sent any of its input. */
#ifndef DAEMON_CORE_ADMISSION_H
#define DAEMON_CORE_ADMISSION_H

#include "daemon/core/task.h"

/* When granted, it has chosen the task's route, and each binding has its address. */
enum verdict admission_try(struct task *task, struct error *error);

/* The first comes before its bindings are let go. */
void admission_release_device(struct task *task);
void admission_release_streams(struct task *task);

#endif
