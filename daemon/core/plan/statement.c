#include "daemon/core/plan/statement.h"

#include "daemon/core/plan/weight.h"

enum status statement_gather(struct statement *statement, struct plan *plan, struct error *error)
{
    struct problem *problem = &statement->problem;
    const struct terms *terms = &plan->outline->terms;
    *statement = (struct statement){.problem = {.alpha = terms->alpha,
                                                .beta = terms->beta,
                                                .activation = terms->activation,
                                                .ragged = terms->ragged,
                                                .tf32 = terms->tf32,
                                                .row_invariant = terms->row_invariant,
                                                .has_block_scales = terms->has_block_scales}};
    if (sources_read(plan->outline, statement->sources, error) ||
        weights_read(plan, statement->sources, OPERAND_A, error))
        return error->status;
    if (statement->sources[OPERAND_B].coded)
        problem->b_coding = &statement->sources[OPERAND_B].coded->coding;
    if (statement->sources[OPERAND_B].listed_count && problem->ragged != RAGGED_M)
        return failure(error, STATUS_INVALID, "b_list is for a ragged-M product with no B");
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++)
        problem->operands[operand] = statement->sources[operand].matrix;
    return STATUS_OK;
}

enum status statement_read(struct statement *statement, struct plan *plan, struct error *error)
{
    if (statement_gather(statement, plan, error) || validate_problem(&statement->problem, error))
        return error->status;
    return source_check_output(&statement->problem.d, OPERAND_D, error);
}
