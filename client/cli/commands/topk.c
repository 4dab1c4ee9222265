/* Searches a corpus, which has a row for each vector, as the queries have. */
#include <inttypes.h>
#include <string.h>

#include "client/cli/calls/library.h"
#include "client/cli/calls/progress.h"
#include "client/cli/commands/commands.h"
#include "client/cli/commands/operand.h"
#include "client/cli/files/sink.h"
#include "client/cli/terminal/figure.h"

enum role {
    QUERIES,
    CORPUS,
    BIAS,
    SCALE_A,
    SCALE_B,
    ROLE_COUNT
};

struct search {
    const struct arguments *arguments;
    struct operand inputs[ROLE_COUNT];
    struct operand ids, values;
};

static enum status open_inputs(struct search *search, gemmd *connection, struct error *error)
{
    const struct arguments *arguments = search->arguments;
    const char *const names[ROLE_COUNT] = {
        [QUERIES] = arguments->operands[1],
        [CORPUS] = arguments->operands[2],
        [BIAS] = arguments_text(arguments, FLAG_BIAS),
        [SCALE_A] = arguments_text(arguments, FLAG_SCALE_A),
        [SCALE_B] = arguments_text(arguments, FLAG_SCALE_B),
    };
    for (enum role role = 0; role < ROLE_COUNT; role++)
        if (operand_open(&search->inputs[role], names[role], arguments, connection, error))
            return error->status;
    return STATUS_OK;
}

static enum element score_type(const struct search *search)
{
    return search->inputs[QUERIES].shape.type == ELEMENT_F64 ? ELEMENT_F64 : ELEMENT_F32;
}

static enum status convert_inputs(struct search *search, struct error *error)
{
    struct operand *inputs = search->inputs;
    if (operand_convert_factors(&inputs[QUERIES], &inputs[CORPUS], search->arguments, error) ||
        operand_convert(&inputs[BIAS], score_type(search), error) ||
        operand_convert(&inputs[SCALE_A], ELEMENT_F32, error))
        return error->status;
    return operand_convert(&inputs[SCALE_B], ELEMENT_F32, error);
}

/* The daemon would refuse such a k too, but only once there are results of that size. */
static enum status check_shapes(const struct search *search, int64_t k, struct error *error)
{
    const struct shape *queries = &search->inputs[QUERIES].shape;
    const struct shape *corpus = &search->inputs[CORPUS].shape;
    if (corpus->rank != 2 || queries->rank < 1 || queries->rank > 2 ||
        queries->sides[queries->rank - 1] != corpus->sides[1])
        return failure(error, STATUS_INVALID,
                       "the queries are %s and the corpus is %s, but each must have a row for each "
                       "vector, all of one length",
                       figure_sides(queries).text, figure_sides(corpus).text);
    if (k > GEMMD_TOPK_LIMIT)
        return failure(error, STATUS_INVALID, "k is %" PRId64 ", but the limit is %d", k,
                       GEMMD_TOPK_LIMIT);
    if (k > corpus->sides[0])
        return failure(error, STATUS_INVALID,
                       "k is %" PRId64 ", but the corpus has %" PRId64 " vectors", k,
                       corpus->sides[0]);
    return STATUS_OK;
}

/* `shape` is the queries', with k as its last side. A result with no path is not written. */
static enum status open_result(struct operand *result, const char *name, const char *path,
                               struct shape shape, struct error *error)
{
    result->shape = shape;
    if (checkpoint_add(&result->content, name, strlen(name), &shape, error) ||
        (path && sink_open(path, &result->content, error)))
        return error->status;
    return checkpoint_map(&result->content, error);
}

static enum status open_results(struct search *search, int64_t k, struct error *error)
{
    const struct arguments *arguments = search->arguments;
    struct shape shape = search->inputs[QUERIES].shape;
    shape.sides[shape.rank - 1] = k;
    shape.type = ELEMENT_INT64;
    if (open_result(&search->ids, "ids", arguments_text(arguments, FLAG_OUTPUT), shape, error))
        return error->status;
    shape.type = score_type(search);
    return open_result(&search->values, "values", arguments_text(arguments, FLAG_VALUES), shape,
                       error);
}

static enum status compute(const struct search *search, gemmd *connection, struct error *error)
{
    const struct arguments *arguments = search->arguments;
    const gemmd_view ids = operand_view(&search->ids);
    const uint64_t flags = arguments_text(arguments, FLAG_SMALLEST) ? GEMMD_SMALLEST : 0;
    gemmd_problem problem = GEMMD_PROBLEM_INIT;
    problem.a = operand_view(&search->inputs[QUERIES]);
    problem.b = gemmd_transpose(operand_view(&search->inputs[CORPUS]));
    problem.bias = operand_view(&search->inputs[BIAS]);
    problem.scale_a = operand_view(&search->inputs[SCALE_A]);
    problem.scale_b = operand_view(&search->inputs[SCALE_B]);
    problem.d = operand_view(&search->values);
    problem.alpha = arguments_number(arguments, FLAG_ALPHA, 1);
    problem.flags = arguments_text(arguments, FLAG_TF32) ? GEMMD_TF32 : 0;
    gemmd_call *call;
    if (library_check(gemmd_topk(connection, &problem, &ids, flags, &call), error))
        return error->status;
    return progress_wait("topk", call, error);
}

enum status command_topk(const struct arguments *arguments, gemmd *connection, struct error *error)
{
    struct search search = {.arguments = arguments};
    const int64_t k = (int64_t)arguments_number(arguments, FLAG_K, 0);
    const bool failed = open_inputs(&search, connection, error) ||
                        check_shapes(&search, k, error) || convert_inputs(&search, error) ||
                        open_results(&search, k, error) || compute(&search, connection, error) ||
                        sinks_commit(error);
    sinks_discard();
    operand_fini(&search.ids);
    operand_fini(&search.values);
    for (enum role role = 0; role < ROLE_COUNT; role++)
        operand_fini(&search.inputs[role]);
    return failed ? error->status : STATUS_OK;
}
