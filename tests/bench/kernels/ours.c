#include "tests/bench/kernels/ours.h"

#include "kernels/copy/copy.h"
#include "tests/bench/common/process.h"

/* One call, made ready. */
struct call {
    struct problem problems[WORKLOAD_MOST];
    struct matrix sums[WORKLOAD_MOST]; /* For a problem whose k is cut. */
    int64_t depths[WORKLOAD_MOST];
    struct copy repacks[2 * WORKLOAD_MOST];
    size_t count, repack_count, scratch_bytes;
};

struct ours ours_open(struct workload *workload, bool portable)
{
    struct ours ours = {.workload = workload};
    const struct kernels_options options = {.portable = portable};
    struct error error;
    if (kernels_create(workload->stream, &options, &ours.kernels, &error) != STATUS_OK ||
        copier_create(workload->stream, &ours.copier, &error) != STATUS_OK)
        die("%s", error.message);
    return ours;
}

static struct matrix take_scratch(const struct ours *ours, struct call *call, struct matrix matrix)
{
    matrix.data = (void *)((uintptr_t)ours->scratch.data + call->scratch_bytes);
    call->scratch_bytes += layout_bytes(&matrix);
    return matrix;
}

static void adopt_or_repack(const struct ours *ours, struct call *call, struct problem *problem,
                            enum operand operand)
{
    const struct layout_rule rule = planner_layout(kernels_gpu(ours->kernels), problem, operand);
    struct matrix *matrix = &problem->operands[operand];
    if (layout_adopt(&rule, matrix))
        return;
    const struct matrix repacked = take_scratch(ours, call, layout_repack(&rule, matrix));
    call->repacks[call->repack_count++] = (struct copy){.to = repacked, .from = *matrix};
    *matrix = repacked;
}

static void prepare(const struct ours *ours, int variant, int set, struct call *call)
{
    const struct gpu_model *gpu = kernels_gpu(ours->kernels);
    call->count = ours->workload->count;
    call->repack_count = call->scratch_bytes = 0;
    for (size_t i = 0; i < call->count; i++) {
        struct problem *problem = &call->problems[i];
        *problem = workload_problem(ours->workload, set, i);
        if (variant == VARIANT_NOT_INVARIANT)
            problem->row_invariant = false;
        problem->summation = planner_summation(gpu, problem);
        call->depths[i] = planner_slice(gpu, problem).depth;
        adopt_or_repack(ours, call, problem, OPERAND_A);
        adopt_or_repack(ours, call, problem, OPERAND_B);
        if (call->depths[i] < problem->a.cols) {
            struct matrix sums = problem->d;
            sums.type = element_sum_type(problem->a.type);
            call->sums[i] = take_scratch(ours, call, sums);
        }
    }
}

/* The planner's cuts in k are part of the order of summation, so they are made here too. Its cuts
 * in m and n only serve fairness. False once the problem has no more pieces. */
static bool cut_piece(const struct call *call, size_t index, int64_t number, struct problem *piece)
{
    const struct problem *whole = &call->problems[index];
    const int64_t k = whole->a.cols, depth = call->depths[index], start = number * depth;
    if (start >= k)
        return false;
    const int64_t length = k - start < depth ? k - start : depth;
    *piece = *whole;
    piece->a = matrix_window(&whole->a, 0, start, whole->a.rows, length);
    piece->b = matrix_window(&whole->b, start, 0, length, whole->b.cols);
    if (start > 0)
        piece->carry = call->sums[index];
    if (start + length < k)
        piece->d = call->sums[index];
    return true;
}

static enum status launch(const struct ours *ours, const struct call *call, struct error *error)
{
    static struct problem pieces[WORKLOAD_MOST];
    enum status status = copier_run(ours->copier, call->repacks, call->repack_count, NULL, error);
    for (int64_t number = 0; status == STATUS_OK; number++) {
        size_t count = 0;
        for (size_t i = 0; i < call->count; i++)
            count += cut_piece(call, i, number, &pieces[count]);
        if (count == 0)
            break;
        status = kernels_multiply(ours->kernels, pieces, count, error);
    }
    return status;
}

static void enqueue(const struct contender *contender, int set)
{
    static struct call call;
    struct ours *ours = contender->state;
    const int variant = contender->choice;
    prepare(ours, variant, set, &call);
    if (call.scratch_bytes > ours->scratch.size_bytes) {
        gpu_reserve(&ours->scratch, call.scratch_bytes);
        prepare(ours, variant, set, &call);
    }
    struct error error;
    kernels_force_variant(ours->kernels, variant < 0 ? VARIANT_PLANNED : variant);
    if (launch(ours, &call, &error) != STATUS_OK)
        die("%s", error.message);
}

struct contender ours_contender(struct ours *ours, int variant)
{
    return (struct contender){
        .name = variant == VARIANT_PLANNED         ? "ours"
                : variant == VARIANT_NOT_INVARIANT ? "not invariant"
                                                   : kernels_variant_name(variant),
        .state = ours,
        .choice = variant,
        .enqueue = enqueue,
    };
}
