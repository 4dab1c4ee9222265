/* Sorts problems by the kernel that takes them, and fills grids. */
#include "kernels/kernels.h"

#include <assert.h>
#include <stdlib.h>

#include "kernels/common/dispatch/grid.h"

enum {
    CUT_STEP = 128 /* A cut here keeps every operand aligned. */
};

static const struct family_dispatch *const dispatches[FAMILY_COUNT] = {
#define X(NAME, name) &name##_dispatch,
    FAMILIES(X)
#undef X
};

struct kernels {
    struct gpu_model gpu;
    void *states[FAMILY_COUNT];
    const struct variant *forced;
    struct workspace workspace;
    struct grid grid;
    _Atomic uint64_t grids[]; /* For each variant. */
};

static int load_families(struct kernels *kernels, int capability, bool portable)
{
    int result = 0;
    for (enum family_id id = portable ? FAMILY_PORTABLE : 0; id < FAMILY_COUNT && !result; id++) {
        if (dispatches[id]->capability && dispatches[id]->capability != capability)
            continue;
        kernels->gpu.families |= FAMILY_BIT(id);
        result = dispatches[id]->load(&kernels->gpu, &kernels->states[id]);
    }
    return result;
}

static int prepare(struct kernels *kernels, struct CUstream_st *stream, bool portable)
{
    int device;
    struct cudaDeviceProp properties;
    int result = (int)cudaGetDevice(&device);
    if (!result)
        result = (int)cudaGetDeviceProperties(&properties, device);
    if (result)
        return result;

    kernels->gpu.multiprocessors = properties.multiProcessorCount;
    result = load_families(kernels, 10 * properties.major + properties.minor, portable);
    int (*const loaders[])(void) = {scan_load,  reduce_load, upload_load,
                                    route_load, select_load, strips_load};
    for (size_t i = 0; i < sizeof loaders / sizeof *loaders && !result; i++)
        result = loaders[i]();

    /* Only on Hopper are the helpers sure to run code that waits for the kernel before. */
    const struct helper_stream on = {stream, properties.major == 9};
    return result ? result : workspace_init(&kernels->workspace, on);
}

enum status kernels_create(struct CUstream_st *stream, const struct kernels_options *options,
                           struct kernels **kernels, struct error *error)
{
    struct kernels *made = calloc(1, sizeof *made + (size_t)variant_count() * sizeof *made->grids);
    if (!made)
        return failure(error, STATUS_NO_MEMORY, "no memory for the kernels' tables");
    made->grid.workspace = &made->workspace;

    const int result = prepare(made, stream, options->portable);
    if (result) {
        kernels_destroy(made);
        return failure(error,
                       result == cudaErrorMemoryAllocation ? STATUS_NO_MEMORY : STATUS_DEVICE_LOST,
                       "cannot load the kernels: %s", cudaGetErrorString(result));
    }
    *kernels = made;
    return STATUS_OK;
}

void kernels_destroy(struct kernels *kernels)
{
    if (!kernels)
        return;
    workspace_fini(&kernels->workspace);
    for (enum family_id id = 0; id < FAMILY_COUNT; id++)
        if (dispatches[id]->unload)
            dispatches[id]->unload(kernels->states[id]);
    free(kernels);
}

const struct gpu_model *kernels_gpu(const struct kernels *kernels)
{
    return &kernels->gpu;
}

uint64_t kernels_workspace_bytes(const struct kernels *kernels)
{
    return kernels->workspace.device_bytes;
}

static bool takes(const struct kernels *kernels, const struct variant *variant,
                  const struct problem *problem)
{
    return variant->arithmetic == arithmetic_of(problem) &&
           variant->family == family_of(&kernels->gpu, problem);
}

/* The choice has no name, and its shape may be open. */
static struct variant choose(const struct kernels *kernels, const struct problem *problem)
{
    if (kernels->forced && !problem->sieve.bars && takes(kernels, kernels->forced, problem))
        return *kernels->forced;
    const enum family_id id = family_of(&kernels->gpu, problem);
    const int shape =
        families[id]->shape ? families[id]->shape(&kernels->gpu, problem) : SHAPE_OPEN;
    return (struct variant){.family = id, .arithmetic = arithmetic_of(problem), .shape = shape};
}

/* The order in which a list's grids start. */
static int compare(const struct variant *a, const struct variant *b)
{
    if (a->family != b->family)
        return (int)a->family - (int)b->family;
    if (a->arithmetic != b->arithmetic)
        return (int)a->arithmetic - (int)b->arithmetic;
    return a->shape - b->shape;
}

/* Starts the problems added so far, if there are any. */
static int flush(struct kernels *kernels, struct variant variant)
{
    if (kernels->grid.task_count == 0)
        return 0;
    const int result =
        dispatches[variant.family]->start(kernels->states[variant.family], &kernels->gpu,
                                          &kernels->grid, variant.arithmetic, &variant.shape);
    kernels->grids[variant_number(&variant)]++;
    grid_clear(&kernels->grid);
    return result;
}

static struct problem window_of(const struct problem *whole, int64_t row, int64_t col,
                                struct slice_shape most)
{
    const int64_t rows = whole->d.rows - row < most.rows ? whole->d.rows - row : most.rows;
    const int64_t cols = whole->d.cols - col < most.cols ? whole->d.cols - col : most.cols;
    struct problem part = *whole;
    problem_narrow(&part, AXIS_M, row, rows);
    problem_narrow(&part, AXIS_N, col, cols);
    return part;
}

/* For a tall stack of split problems, whose sums do not fit the scratch at once. */
static int start_in_parts(struct kernels *kernels, struct variant variant,
                          const struct problem *whole)
{
    struct slice_shape most = {.rows = whole->d.rows, .cols = whole->d.cols};
    struct problem part = *whole;
    while (task_split_bytes(&part) > GRID_SCRATCH_BYTES) {
        int64_t *longer = most.rows > most.cols ? &most.rows : &most.cols;
        *longer = (*longer / 2 + CUT_STEP - 1) / CUT_STEP * CUT_STEP;
        part = window_of(whole, 0, 0, most);
    }

    int result = 0;
    for (int64_t row = 0; row < whole->d.rows; row += most.rows) {
        for (int64_t col = 0; col < whole->d.cols && !result; col += most.cols) {
            part = window_of(whole, row, col, most);
            const bool added = grid_add(&kernels->grid, &part);
            assert(added);
            result = added ? flush(kernels, variant) : cudaErrorInvalidValue;
        }
    }
    return result;
}

_Static_assert(sizeof(double) * MAX_SPLITS * CUT_STEP * CUT_STEP <= GRID_SCRATCH_BYTES,
               "the smallest part always fits");

static int add_problem(struct kernels *kernels, struct variant variant,
                       const struct problem *problem)
{
    if (grid_add(&kernels->grid, problem))
        return 0;
    const int result = flush(kernels, variant);
    if (result || grid_add(&kernels->grid, problem))
        return result;
    return start_in_parts(kernels, variant, problem);
}

/* Starts the problems whose choice is `*variant`, and moves it on to the next that any has. */
static int start_variant(struct kernels *kernels, const struct problem *problems, size_t count,
                         struct variant *variant)
{
    const struct variant current = *variant;
    *variant = (struct variant){.family = FAMILY_COUNT};
    int result = 0;
    for (size_t i = 0; i < count && !result; i++) {
        const struct variant choice = choose(kernels, &problems[i]);
        const int order = compare(&choice, &current);
        if (order == 0)
            result = add_problem(kernels, current, &problems[i]);
        else if (order > 0 && compare(&choice, variant) < 0)
            *variant = choice;
    }
    return result ? result : flush(kernels, current);
}

enum status kernels_multiply(struct kernels *kernels, const struct problem *problems, size_t count,
                             struct error *error)
{
    int result = 0;
    struct variant variant = {.shape = SHAPE_OPEN}; /* None comes before it. */
    while (variant.family < FAMILY_COUNT && !result)
        result = start_variant(kernels, problems, count, &variant);
    if (result)
        return failure(error, STATUS_DEVICE_LOST, "cannot start a product: %s",
                       cudaGetErrorString(result));
    return STATUS_OK;
}

enum status kernels_pass(struct kernels *kernels, const struct pass *passes, size_t count,
                         struct error *error)
{
    int result = 0;
    for (const struct pass *pass = passes; pass < passes + count && !result; pass++)
        result = (pass->kind == PASS_ROUTE    ? route_start
                  : pass->kind == PASS_SELECT ? select_start
                                              : strips_start)(kernels->workspace.on, pass);
    if (result)
        return failure(error, STATUS_DEVICE_LOST, "cannot start a pass: %s",
                       cudaGetErrorString(result));
    return STATUS_OK;
}

int kernels_variant_count(void)
{
    return variant_count();
}

const char *kernels_variant_name(int variant)
{
    return variant_at(variant)->name;
}

bool kernels_variant_usable(const struct kernels *kernels, int variant)
{
    return family_gets(&kernels->gpu, variant_at(variant)->family, variant_at(variant)->arithmetic);
}

bool kernels_variant_takes(const struct kernels *kernels, int variant,
                           const struct problem *problem)
{
    return takes(kernels, variant_at(variant), problem);
}

uint64_t kernels_variant_grids(const struct kernels *kernels, int variant)
{
    return kernels->grids[variant];
}

void kernels_force_variant(struct kernels *kernels, int variant)
{
    kernels->forced = variant < 0 ? NULL : variant_at(variant);
}

enum status kernels_check_tile_layout(struct kernels *kernels, struct error *error)
{
    for (enum family_id id = 0; id < FAMILY_COUNT; id++)
        if (kernels->gpu.families & FAMILY_BIT(id) && dispatches[id]->check_tile_layout)
            return dispatches[id]->check_tile_layout(kernels->states[id], &kernels->workspace,
                                                     error);
    return failure(error, STATUS_UNSUPPORTED, "no kernel in use loads tiles by TMA");
}
