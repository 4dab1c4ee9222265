/* Walks the views of a caller's problem by the operand table. */
#ifndef CLIENT_LIB_API_OPERANDS_H
#define CLIENT_LIB_API_OPERANDS_H

#include "client/lib/api/given.h"

/* Gives problem `index` of an array whose first size has been checked: itself, or a copy in
 * `spare`. That is set even when it fails. */
enum status operands_read_problem(const gemmd_problem *problems, size_t index, gemmd_problem *spare,
                                  const gemmd_problem **problem, struct error *error);

/* A problem's positions are the table's operands, with D first, and then the weights of b_list.
 * This holds those that have a view, and have not been taken yet. */
struct positions {
    uint32_t operands; /* A bit for each. */
    uint32_t next_weight, weight_count;
};

struct positions operands_positions(const gemmd_problem *problem);

static inline size_t positions_count(const struct positions *positions)
{
    return (size_t)__builtin_popcount(positions->operands) + positions->weight_count -
           positions->next_weight;
}

static inline void positions_drop_b(struct positions *positions)
{
    positions->operands &= ~(1U << (OPERAND_B + 1));
    positions->weight_count = 0;
}

/* False when there is none left. */
static inline bool positions_take(struct positions *positions, size_t *position)
{
    if (positions->operands) {
        *position = (size_t)__builtin_ctz(positions->operands);
        positions->operands &= positions->operands - 1;
        return true;
    }
    *position = OPERAND_COUNT + positions->next_weight;
    return positions->next_weight++ < positions->weight_count;
}

static inline enum operand operand_at(size_t position)
{
    return position == 0 ? OPERAND_D : position < OPERAND_COUNT ? position - 1 : OPERAND_B;
}

const gemmd_view *operands_view(const gemmd_problem *problem, size_t position);

/* Whether B's values can matter. */
bool operands_use_b(const gemmd_problem *problem);

/* As given_read. */
enum status operands_read(const gemmd_problem *problem, size_t position, struct given *given,
                          struct error *error);

#endif
