#include "client/lib/api/operands.h"

#include <assert.h>

#include "client/lib/api/sized.h"
#include "proto/problem/problem.h"

static enum status check_flags(uint64_t flags, struct error *error)
{
    if (flags & GEMMD_SMALLEST)
        return failure(error, STATUS_INVALID,
                       "GEMMD_SMALLEST goes in gemmd_topk's own flags, not in a problem's");
    return sized_check_flags(flags, GEMMD_TF32 | GEMMD_ROW_INVARIANT, error);
}

enum status operands_read_problem(const gemmd_problem *problems, size_t index, gemmd_problem *spare,
                                  const gemmd_problem **problem, struct error *error)
{
    const gemmd_problem *read = *problem = sized_read(&sized_problem, problems, index, spare);
    if (sized_check_element(&sized_problem, problems, index, error) ||
        check_flags(read->flags, error))
        return error->status;
    return given_check_list(read->b_list, read->b_count, OPERAND_B, error);
}

const gemmd_view *operands_view(const gemmd_problem *problem, size_t position)
{
    static const size_t offsets[OPERAND_COUNT] = {
#define X(NAME, field, ...) offsetof(gemmd_problem, field),
        OPERANDS(X)
#undef X
    };
    if (position >= OPERAND_COUNT)
        return &problem->b_list[position - OPERAND_COUNT];
    return (const gemmd_view *)((const char *)problem + offsets[operand_at(position)]);
}

struct positions operands_positions(const gemmd_problem *problem)
{
    static_assert(OPERAND_D == OPERAND_COUNT - 1 && OPERAND_COUNT <= 32, "a position is a bit");
    struct positions positions = {.weight_count = (uint32_t)problem->b_count};
#define X(NAME, field, ...)                                                                        \
    positions.operands |= (uint32_t)!view_is_absent(&problem->field)                               \
                          << (OPERAND_##NAME + 1) % OPERAND_COUNT;
    OPERANDS(X)
#undef X
    return positions;
}

static bool is_used(const gemmd_problem *problem, enum operand operand)
{
    const enum use use = operand_traits[operand].use;
    if (use == USED_WITH_TERM)
        return problem->alpha != 0 && problem->a.cols != 0;
    return use != USED_WITH_BETA || problem->beta != 0;
}

/* A view's 0 groups mean 1, but for a stack in a ragged product that has no groups. */
static bool is_empty_stack(const gemmd_problem *problem, size_t position)
{
    return (problem->ragged == GEMMD_RAGGED_M || problem->ragged == GEMMD_RAGGED_K) &&
           (problem->sizes.rows == 0 || problem->sizes.cols == 0) && position < OPERAND_COUNT &&
           problem_stacks(&(struct problem){.ragged = (enum ragged)problem->ragged},
                          operand_at(position));
}

bool operands_use_b(const gemmd_problem *problem)
{
    return is_used(problem, OPERAND_B) && !is_empty_stack(problem, OPERAND_B + 1);
}

enum status operands_read(const gemmd_problem *problem, size_t position, struct given *given,
                          struct error *error)
{
    given->view = operands_view(problem, position);
    given->operand = operand_at(position);
    given->name = NULL;
    given->is_used = is_used(problem, given->operand);
    given->is_empty_stack = is_empty_stack(problem, position);
    return given_read(given, error);
}
