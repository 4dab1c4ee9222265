/* The built-in plans, one for each plan_kind. Each checks its outline, and fills an empty plan. */
#ifndef DAEMON_CORE_PLAN_BUILTIN_H
#define DAEMON_CORE_PLAN_BUILTIN_H

#include "daemon/core/plan/draft.h"

enum status product_draft(struct plan *plan, struct error *error);
enum status layer_draft(struct plan *plan, struct error *error);
enum status take_draft(struct plan *plan, struct error *error);
enum status topk_draft(struct plan *plan, struct error *error);

/* These two take views that have been checked. */
enum status copy_draft(struct plan *plan, struct error *error);
enum status fill_draft(struct plan *plan, struct error *error);

#endif
