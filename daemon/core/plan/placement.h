/* A plan with an address for each of its slots. */
#ifndef DAEMON_CORE_PLAN_PLACEMENT_H
#define DAEMON_CORE_PLAN_PLACEMENT_H

#include "daemon/core/plan/plan.h"

struct placement {
    const struct plan *plan;
    char **addresses;
    int64_t
        *offsets; /* For a plan that has lists: of each listed slot from the first of its list. */
    struct coding *codings; /* The plan's, with their addresses. */
    int64_t first_row;      /* Of the present round. */
};

/* Lays its arrays out in `room`, which is aligned for a pointer and has placement_bytes. */
size_t placement_bytes(const struct plan *plan);
void placement_init(struct placement *placement, const struct plan *plan, void *room);

/* Fills `offsets` and `codings`, once the slots have their addresses. */
void placement_complete(const struct placement *placement);

/* Where the site is in the first round. */
static inline char *placement_start(const struct placement *placement, struct site site)
{
    return placement->addresses[site.slot] + site.offset_bytes;
}

static inline char *placement_address(const struct placement *placement,
                                      const struct matrix *matrix, struct site site)
{
    char *start = placement_start(placement, site);
    if (!site.in_rounds)
        return start;
    return start + placement->first_row * matrix->row_stride * (int64_t)element_size(matrix->type);
}

static inline struct matrix placement_matrix(const struct placement *placement,
                                             const struct matrix *matrix, struct site site)
{
    struct matrix placed = *matrix;
    if (placed.data)
        placed.data = placement_address(placement, matrix, site);
    return placed;
}

static inline struct copy placement_copy(const struct placement *placement, const struct move *move)
{
    return (struct copy){placement_matrix(placement, &move->copy.to, move->to),
                         placement_matrix(placement, &move->copy.from, move->from)};
}

static inline struct notes *placement_notes(const struct placement *placement)
{
    return (struct notes *)placement->addresses[plan_notes_slot(placement->plan)];
}

/* For one of the plan's, or NULL. */
const struct coding *placement_coding(const struct placement *placement,
                                      const struct coding *coding);

void placement_problem(const struct placement *placement, const struct product *product,
                       struct problem *problem);
void placement_pass(const struct placement *placement, const struct passage *passage,
                    struct pass *pass);

#endif
