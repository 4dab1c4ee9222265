/* The daemon orders the uses of a tensor, but nothing orders those of the caller's memory. So where
 * one problem's D overlaps anything of another's there, both are refused.
 *
 * The problems' first size must have been checked. */
#ifndef CLIENT_LIB_API_SHARING_H
#define CLIENT_LIB_API_SHARING_H

#include "client/include/gemmd.h"
#include "client/lib/memory/clash.h"

/* A quick look, which clears the usual batch: outputs in rising order, and inputs elsewhere. */
bool sharing_is_possible(const gemmd_problem *problems, size_t count);

/* One for each problem, for the caller to free. NULL without memory. */
struct clash *sharing_find(const gemmd_problem *problems, size_t count);

/* Refuses a problem that has a clash. `clash` may be NULL. */
enum status sharing_check(const struct clash *clash, struct error *error);

#endif
