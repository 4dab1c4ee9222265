/* Reserving all the memory that a run needs, before it is sent any of its input. */
#ifndef DAEMON_CORE_RUN_ADMISSION_H
#define DAEMON_CORE_RUN_ADMISSION_H

#include "daemon/core/run/run.h"

/* When granted, it has chosen the run's route, and each slot has its address. */
enum verdict admission_try(struct run *run, struct error *error);

/* The first comes before its holds are let go. */
void admission_release_device(struct run *run);
void admission_release_streams(struct run *run);

#endif
