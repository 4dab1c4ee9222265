/* What a device's notes mean to a client. Each function fails when its fault was found. */
#ifndef DAEMON_CORE_PLAN_NOTES_H
#define DAEMON_CORE_PLAN_NOTES_H

#include "daemon/core/plan/plan.h"

enum status notes_report_size(const struct plan *plan, const struct ragged_fault *fault,
                              struct error *error);
enum status notes_report_group(const struct coding_fault *fault, struct error *error);
enum status notes_report_index(const struct plan *plan, const struct index_fault *fault,
                               struct error *error);

#endif
