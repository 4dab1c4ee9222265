/* Sorts problems by the kernel that takes them, and fills launches. */
#include "kernels/kernels.h"

#include <assert.h>
#include <stdlib.h>

#include "kernels/dispatch/launch.h"
#include "kernels/dispatch/tile_check.h"
#include "kernels/portable/portable.h"
#include "kernels/portable/variants.h"
#include "kernels/sm90/launch.h"

/* The sm90 kernels come first, both among kernels and among variants. */
enum {
    KERNEL_COUNT = SM90_INPUT_COUNT + PORTABLE_VARIANT_COUNT,
    SM90_VARIANT_COUNT = SM90_NARROW_SHAPE_COUNT * SM90_INPUT_COUNT +
                         (SM90_SHAPE_COUNT - SM90_NARROW_SHAPE_COUNT) * SM90_WIDE_INPUT_COUNT,
    VARIANT_COUNT = SM90_VARIANT_COUNT + PORTABLE_VARIANT_COUNT,
    CUT_STEP = 128 /* A cut here keeps every operand aligned. */
};

/* By shape, then input. A name has a block's columns, then the blocks down and across a cluster. */
#define WIDE_INPUTS(shape) "sm90-bf16-" shape, "sm90-f16-" shape
#define EACH_INPUT(shape)                                                                          \
    WIDE_INPUTS(shape), "sm90-fp8-" shape, "sm90-int8-" shape, "sm90-tf32-" shape

static const char *const sm90_names[SM90_VARIANT_COUNT] = {
    EACH_INPUT("128"),     EACH_INPUT("64"),       EACH_INPUT("128-1x2"),
    EACH_INPUT("128-2x1"), EACH_INPUT("128-4x1"),  EACH_INPUT("64-1x4"),
    EACH_INPUT("128-1x4"), WIDE_INPUTS("192-1x2"), WIDE_INPUTS("192-2x1"),
};

static int first_variant(int shape)
{
    const int wide = shape > SM90_NARROW_SHAPE_COUNT ? shape - SM90_NARROW_SHAPE_COUNT : 0;
    return (shape - wide) * SM90_INPUT_COUNT + wide * SM90_WIDE_INPUT_COUNT;
}

/* The shape of `variant`, or -1 if it is not one of this kernel's. */
static int shape_of(int variant, int kernel)
{
    for (int shape = 0; shape < SM90_SHAPE_COUNT; shape++)
        if (variant == first_variant(shape) + kernel && variant < first_variant(shape + 1))
            return shape;
    return -1;
}

struct kernels {
    struct gpu_model gpu;
    struct map_encoder *encoder;
    int forced_variant;
    _Atomic uint64_t launches[VARIANT_COUNT];
    struct workspace workspace;
    struct launch launch;
};

static int prepare(struct kernels *kernels, struct CUstream_st *stream, bool portable)
{
    int device;
    struct cudaDeviceProp properties;
    int result = (int)cudaGetDevice(&device);
    if (!result)
        result = (int)cudaGetDeviceProperties(&properties, device);
    if (result)
        return result;
    kernels->gpu = (struct gpu_model){properties.multiProcessorCount, 0,
                                      !portable && properties.major == 9 && properties.minor == 0};

    int (*const loaders[])(void) = {portable_load, scan_load, reduce_load, upload_load};
    for (size_t i = 0; i < sizeof loaders / sizeof *loaders && !result; i++)
        result = loaders[i]();
    if (!result && kernels->gpu.hopper)
        result = sm90_load();
    if (!result && kernels->gpu.hopper)
        result = sm90_count_clusters(SM90_MAX_CLUSTER, &kernels->gpu.quads);
    if (!result && kernels->gpu.hopper)
        result = map_encoder_create(&kernels->encoder);

    /* Later GPUs run the helpers' sm_80 PTX, which does not wait for the kernel before. */
    const struct helper_stream on = {stream, properties.major == 9};
    return result ? result : workspace_init(&kernels->workspace, on);
}

enum status kernels_create(struct CUstream_st *stream, const struct kernels_options *options,
                           struct kernels **kernels, struct error *error)
{
    struct kernels *made = calloc(1, sizeof *made);
    if (!made)
        return failure(error, STATUS_NO_MEMORY, "no memory for the kernels' tables");
    made->forced_variant = -1;
    made->launch.workspace = &made->workspace;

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
    map_encoder_destroy(kernels->encoder);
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

static int choose_kernel(const struct kernels *kernels, const struct problem *problem)
{
    const enum sm90_input input = sm90_input_of(problem);
    if (kernels->gpu.hopper && input != SM90_INPUT_COUNT)
        return (int)input;
    const int forced = kernels->forced_variant - SM90_VARIANT_COUNT;
    const bool obeys = forced >= 0 && portable_takes(forced, problem);
    return SM90_INPUT_COUNT + (obeys ? forced : portable_choose(&kernels->gpu, problem));
}

static int start_sm90(struct kernels *kernels, enum sm90_input input)
{
    struct launch *launch = &kernels->launch;
    const int forced = shape_of(kernels->forced_variant, (int)input);
    const struct sm90_tiling tiling =
        forced >= 0 ? (struct sm90_tiling){forced, SM90_MAX_ROWS}
                    : sm90_choose(&kernels->gpu, launch->tasks, launch->task_count);
    kernels->launches[first_variant(tiling.shape) + (int)input]++;
    return launch_sm90(launch, &kernels->gpu, kernels->encoder, input, tiling);
}

static int start_portable(struct kernels *kernels, int variant)
{
    kernels->launches[SM90_VARIANT_COUNT + variant]++;
    return launch_portable(&kernels->launch, variant);
}

/* Starts the problems added so far, if there are any. */
static int flush(struct kernels *kernels, int kernel)
{
    if (kernels->launch.task_count == 0)
        return 0;
    const int result = kernel < SM90_INPUT_COUNT
                           ? start_sm90(kernels, kernel)
                           : start_portable(kernels, kernel - SM90_INPUT_COUNT);
    launch_clear(&kernels->launch);
    return result;
}

static struct problem window_of(const struct problem *whole, int64_t row, int64_t col,
                                struct slice_shape most)
{
    const int64_t rows = whole->d.rows - row < most.rows ? whole->d.rows - row : most.rows;
    const int64_t cols = whole->d.cols - col < most.cols ? whole->d.cols - col : most.cols;
    struct problem part = *whole;
    problem_narrow(&part, row, col, rows, cols);
    return part;
}

/* For a tall stack of split problems, whose sums do not fit the scratch at once. */
static int run_in_parts(struct kernels *kernels, int kernel, const struct problem *whole)
{
    struct slice_shape most = {whole->d.rows, whole->d.cols, 0};
    struct problem part = *whole;
    while (task_split_bytes(&part) > LAUNCH_SCRATCH_BYTES) {
        int64_t *longer = most.rows > most.cols ? &most.rows : &most.cols;
        *longer = (*longer / 2 + CUT_STEP - 1) / CUT_STEP * CUT_STEP;
        part = window_of(whole, 0, 0, most);
    }

    int result = 0;
    for (int64_t row = 0; row < whole->d.rows; row += most.rows) {
        for (int64_t col = 0; col < whole->d.cols && !result; col += most.cols) {
            part = window_of(whole, row, col, most);
            const bool added = launch_add(&kernels->launch, &part);
            assert(added);
            result = added ? flush(kernels, kernel) : cudaErrorInvalidValue;
        }
    }
    return result;
}

_Static_assert(sizeof(double) * MAX_SPLITS * CUT_STEP * CUT_STEP <= LAUNCH_SCRATCH_BYTES,
               "the smallest part always fits");

static int add_problem(struct kernels *kernels, int kernel, const struct problem *problem)
{
    if (launch_add(&kernels->launch, problem))
        return 0;
    const int result = flush(kernels, kernel);
    if (result || launch_add(&kernels->launch, problem))
        return result;
    return run_in_parts(kernels, kernel, problem);
}

enum status kernels_multiply(struct kernels *kernels, const struct problem *problems, size_t count,
                             struct error *error)
{
    _Static_assert(KERNEL_COUNT <= 32, "a kernel is a bit");
    uint32_t needed = 0;
    for (size_t i = 0; i < count; i++)
        needed |= UINT32_C(1) << choose_kernel(kernels, &problems[i]);

    int result = 0;
    for (; needed && !result; needed &= needed - 1) {
        const int kernel = __builtin_ctz(needed);
        for (size_t i = 0; i < count && !result; i++)
            if (choose_kernel(kernels, &problems[i]) == kernel)
                result = add_problem(kernels, kernel, &problems[i]);
        if (!result)
            result = flush(kernels, kernel);
    }
    if (result)
        return failure(error, STATUS_DEVICE_LOST, "cannot start a product: %s",
                       cudaGetErrorString(result));
    return STATUS_OK;
}

int kernels_variant_count(void)
{
    return VARIANT_COUNT;
}

const char *kernels_variant_name(int variant)
{
    return variant < SM90_VARIANT_COUNT ? sm90_names[variant]
                                        : portable_variant(variant - SM90_VARIANT_COUNT)->name;
}

bool kernels_variant_usable(const struct kernels *kernels, int variant)
{
    if (variant < SM90_VARIANT_COUNT)
        return kernels->gpu.hopper;

    /* On Hopper the portable kernels keep IEEE f32 and f64. */
    const struct problem f32 = {.a.type = ELEMENT_F32}, f64 = {.a.type = ELEMENT_F64};
    return !kernels->gpu.hopper || portable_takes(variant - SM90_VARIANT_COUNT, &f32) ||
           portable_takes(variant - SM90_VARIANT_COUNT, &f64);
}

bool kernels_variant_takes(const struct kernels *kernels, int variant,
                           const struct problem *problem)
{
    const int kernel = choose_kernel(kernels, problem);
    if (variant < SM90_VARIANT_COUNT)
        return shape_of(variant, kernel) >= 0;
    return kernel >= SM90_INPUT_COUNT && portable_takes(variant - SM90_VARIANT_COUNT, problem);
}

uint64_t kernels_variant_launches(const struct kernels *kernels, int variant)
{
    return kernels->launches[variant];
}

void kernels_force_variant(struct kernels *kernels, int variant)
{
    kernels->forced_variant = variant;
}

enum status kernels_check_tile_layout(struct kernels *kernels, struct error *error)
{
    if (!kernels->gpu.hopper)
        return failure(error, STATUS_UNSUPPORTED, "the sm90 kernels are not in use");
    return tile_check(&kernels->workspace, kernels->encoder, error);
}
