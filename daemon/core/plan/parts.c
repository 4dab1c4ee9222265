#include "daemon/core/plan/parts.h"

#include <sys/param.h>

enum {
    DEPTH_STEP = 128 /* A and B stay aligned when k is cut at a multiple of this. */
};

static int64_t size_of(const struct matrix *sizes, int64_t group)
{
    return sizes->type == ELEMENT_INT32 ? ((const int32_t *)sizes->data)[group]
                                        : ((const int64_t *)sizes->data)[group];
}

void parts_check_sizes(const struct matrix *sizes, int64_t limit, struct ragged_fault *fault)
{
    for (int32_t group = 0; group < sizes->cols && !fault->found; group++) {
        const int64_t size = size_of(sizes, group);
        if (size < 0 || size > limit)
            *fault = (struct ragged_fault){true, group, size};
        else
            limit -= size;
    }
}

static void narrow_rows(const struct part *part, struct problem *problem)
{
    if (part->count > 1) {
        problem_narrow_groups(problem, part->group, part->count);
        problem_narrow(problem, AXIS_M, part->start, part->length);
        return;
    }
    problem_take_group(problem, part->count ? part->group : 0, part->start, part->length);
    if (part->count == 0) {
        problem_drop_term(problem);
        problem_drop_epilogue(problem);
    }
}

static void narrow_depth(const struct part *part, struct problem *problem, bool is_cut)
{
    problem->lead = part->length ? part->start % DEPTH_STEP : 0;
    if (part->length == 0)
        problem_drop_term(problem);
    problem_narrow_groups(problem, part->group, part->count);
    problem_narrow(problem, AXIS_K, part->start - problem->lead, problem->lead + part->length);
    if (is_cut)
        problem->sizes.data = NULL;
}

void parts_narrow(const struct part *part, struct problem *problem, struct slice_shape *slice)
{
    const bool may_cut = problem->ragged == RAGGED_M ? part->count > 0 : part->count == 1;
    if (!may_cut)
        slice->depth = INT64_MAX;
    if (problem->ragged == RAGGED_M)
        narrow_rows(part, problem);
    else
        narrow_depth(part, problem, part->length > slice->depth);
}

/* Of one of its slices. */
static uint64_t cost_ns(const struct product *product, const struct device *device,
                        const struct part *part)
{
    struct problem problem = product->problem;
    struct slice_shape slice = product->slice;
    parts_narrow(part, &problem, &slice);
    problem_narrow(&problem, AXIS_M, 0, MIN(slice.rows, problem.d.rows));
    problem_narrow(&problem, AXIS_N, 0, slice.cols);
    problem_narrow(&problem, AXIS_K, 0, MIN(slice.depth, problem.a.cols));
    return device->ops->cost_ns(device, &problem);
}

/* The ragged dimension of a part with several groups is never cut. */
static bool may_join(const struct product *product, const struct matrix *sizes,
                     const struct part *part, int64_t size)
{
    if (product->problem.ragged == RAGGED_M)
        return part->length + size <= product->slice.rows;
    return MAX(size, size_of(sizes, part->group)) <= product->slice.depth;
}

/* It grows by a quarter at a time, so that the device is seldom asked for a cost. */
static void grow(const struct product *product, const struct device *device,
                 const struct matrix *sizes, struct part *part)
{
    for (struct part more = *part;; *part = more) {
        const int64_t most = MIN(part->count + part->count / 4 + 1, sizes->cols - part->group);
        while (more.count < most &&
               may_join(product, sizes, &more, size_of(sizes, more.group + more.count)))
            more.length += size_of(sizes, more.group + more.count++);
        if (more.count == part->count ||
            cost_ns(product, device, &more) > device->quantum_ns * 3 / 4)
            return;
    }
}

bool parts_advance(const struct product *product, const struct device *device,
                   const struct matrix *sizes, struct part *part)
{
    const bool cuts_rows = product->problem.ragged == RAGGED_M;
    const int64_t start = part->start + part->length;
    int64_t group = part->group + part->count;
    while (cuts_rows && group < sizes->cols && size_of(sizes, group) == 0)
        group++;
    if (group == sizes->cols) {
        *part = (struct part){group, 0, start, cuts_rows ? product->problem.d.rows - start : 0};
        return part->length > 0;
    }
    *part = (struct part){group, 1, start, size_of(sizes, group)};
    grow(product, device, sizes, part);
    return true;
}
