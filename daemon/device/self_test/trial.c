#include "daemon/device/self_test/trial.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "proto/problem/number.h"

enum {
    BYTE_CODES = 256
};

struct builder {
    struct rig *rig;
    struct scenario scenario;
    struct problem *problem;
    struct weight *weight; /* The gate's is the next. */
    uint64_t seed;
    int64_t row_period;
};

static bool has(const struct builder *builder, unsigned traits)
{
    return builder->scenario.traits & traits;
}

static double value_from(const struct builder *builder, enum element type, uint64_t bits)
{
    if (!has(builder, NOISY))
        return (double)(bits % 7) - 3;
    if (type == ELEMENT_INT8 || type == ELEMENT_INT32)
        return (double)(bits % BYTE_CODES) + INT8_MIN;
    return (double)(bits >> 11) * 0x1p-52 - 1;
}

/* Encoding each element afresh would take most of the self-test's time. */
static void mix_palette(const struct builder *builder, enum element type, uint64_t seed,
                        uint64_t palette[BYTE_CODES])
{
    for (int i = 0; i < BYTE_CODES; i++)
        number_store(type, &palette[i], value_from(builder, type, scramble(~seed, i)));
}

/* A value depends on its operand and its indices, and not on the layout or the shape. */
static void fill(const struct builder *builder, const struct matrix *matrix, int operand)
{
    const struct matrix view = rig_view(builder->rig, builder->rig->before, matrix);
    const size_t size = element_size(view.type);
    const uint64_t seed = scramble(builder->seed, operand);
    const bool is_a = operand == OPERAND_A, codes = is_a && size == 1 && has(builder, EVERY_CODE);
    uint64_t palette[BYTE_CODES];
    mix_palette(builder, view.type, seed, palette);
    for (int64_t line = 0; line < view.groups * view.rows; line++) {
        const int64_t group = line / view.rows, i = line % view.rows;
        const uint64_t row_seed =
            scramble(scramble(seed, group), is_a ? i % builder->row_period : i);
        char *element = element_of(&view, group, i, 0);
        for (int64_t j = 0; j < view.cols; j++, element += view.col_stride * (int64_t)size) {
            const uint64_t bits =
                scramble(row_seed, operand == OPERAND_B ? j % TRIAL_COL_PERIOD : j);
            memcpy(element, codes ? &(uint8_t){(uint8_t)i} : (void *)&palette[bits % BYTE_CODES],
                   size);
        }
    }
}

/* Lines have gaps between them, and groups a spare line. */
static struct matrix spaced(const struct matrix *shape, bool columns, int64_t align_bytes)
{
    struct matrix roomy = *shape;
    roomy.rows++;
    roomy.cols++;
    struct matrix matrix = matrix_packed(&roomy, columns, align_bytes);
    matrix.rows--;
    matrix.cols--;
    return matrix;
}

static void add_factor(const struct builder *builder, enum operand operand, bool columns)
{
    const struct device *device = builder->rig->device;
    const struct layout_rule rule = device->ops->layout(device, builder->problem, operand);
    struct matrix *factor = &builder->problem->operands[operand];
    *factor = spaced(factor, columns ? rule.column_major : !rule.row_major, rule.align_bytes);
    if (has(builder, WITHOUT_PRODUCT))
        return;
    const size_t size = element_size(factor->type);
    rig_place(builder->rig, factor,
              (size_t)rule.align_bytes > size ? (size_t)rule.align_bytes : size);
    fill(builder, factor, operand);
}

/* D, or an operand of the epilogue. */
static struct matrix place(const struct builder *builder, enum element type, int64_t groups,
                           int64_t rows, int64_t cols)
{
    const struct matrix shape = {.type = type, .groups = groups, .rows = rows, .cols = cols};
    const bool odd = has(builder, D_ODD);
    struct matrix matrix = spaced(&shape, has(builder, D_COLUMNS), odd ? 1 : 16);
    if (odd && matrix.row_stride % 2 == 0) {
        matrix.row_stride++;
        matrix.group_stride += groups > 1 ? rows : 0;
    }
    if (has(builder, D_REVERSED)) {
        matrix.group_stride *= -2;
        matrix.row_stride *= -2;
        matrix.col_stride *= -2;
    }
    rig_place(builder->rig, &matrix, odd ? element_size(type) : 0);
    return matrix;
}

static struct matrix place_filled(const struct builder *builder, int operand, enum element type,
                                  int64_t groups, int64_t rows, int64_t cols)
{
    const struct matrix matrix = place(builder, type, groups, rows, cols);
    fill(builder, &matrix, operand);
    return matrix;
}

/* A matrix of D's shape, which is D itself if the scenario and the types allow. */
static struct matrix addend(const struct builder *builder, int operand, enum element type)
{
    const struct matrix *d = &builder->problem->d;
    if (!has(builder, IN_PLACE) || type != d->type)
        return place_filled(builder, operand, type, d->groups, d->rows, d->cols);
    fill(builder, d, operand);
    return *d;
}

/* Powers of two, so that small integers stay exact. */
static struct matrix place_block_scales(const struct builder *builder, int operand,
                                        enum element type, int64_t groups, int64_t rows,
                                        int64_t cols)
{
    const struct matrix matrix = place(builder, type, groups, rows, cols);
    const struct matrix view = rig_view(builder->rig, builder->rig->before, &matrix);
    for (int64_t line = 0; line < groups * rows; line++)
        for (int64_t j = 0; j < cols; j++)
            number_store(type, element_of(&view, line / rows, line % rows, j),
                         1.0 / (1 << scramble(scramble(builder->seed + operand, line), j) % 3));
    return matrix;
}

static void add_block_scales(const struct builder *builder)
{
    struct problem *problem = builder->problem;
    const int64_t depth = howmany(problem->a.cols, SCALE_BLOCK);
    problem->scale_a = place_block_scales(
        builder, OPERAND_SCALE_A, builder->scenario.typing.block_scales, 1, problem->d.rows, depth);
    problem->scale_b = place_block_scales(builder, OPERAND_SCALE_B, ELEMENT_F32, problem->b.groups,
                                          depth, howmany(problem->d.cols, SCALE_BLOCK));
}

static void add_epilogue(const struct builder *builder)
{
    const struct scenario *scenario = &builder->scenario;
    struct problem *problem = builder->problem;
    const int64_t groups = scenario->ragged == RAGGED_NONE ? 1 : scenario->groups;
    const enum element d_type = problem->d.type;
    const bool real = d_type != ELEMENT_INT32;

    if (has(builder, WITH_C)) {
        problem->c = addend(builder, OPERAND_C, d_type);
        problem->beta = real ? -2 : 1;
    }
    if (has(builder, WITH_CARRY))
        problem->carry = addend(builder, OPERAND_COUNT, element_sum_type(problem->a.type));
    if (has(builder, WITH_BIAS)) {
        const enum element type = real && has(builder, F32_BIAS) ? ELEMENT_F32 : d_type;
        problem->bias = place_filled(builder, OPERAND_BIAS, type, groups, 1, scenario->n);
    }
    if (problem->has_block_scales && problem->a.data) {
        add_block_scales(builder);
    } else if (has(builder, WITH_SCALES) && real && problem->a.data) {
        problem->scale_a = place_filled(builder, OPERAND_SCALE_A, ELEMENT_F32, 1, scenario->m, 1);
        problem->scale_b =
            place_filled(builder, OPERAND_SCALE_B, ELEMENT_F32, groups, 1, scenario->n);
    }
    if (has(builder, BROADCAST))
        problem->scale_a.row_stride = problem->scale_b.col_stride = problem->c.row_stride = 0;
    if (real && has(builder, WITH_BIAS | WITH_C)) {
        problem->alpha = 0.0625; /* Keeps most values where the activations bend. */
        problem->activation = scenario->activation;
    }
}

static void poison(const struct builder *builder, const struct matrix *matrix)
{
    uint64_t bytes;
    memset(&bytes, POISON, sizeof bytes);
    const struct matrix view = rig_view(builder->rig, builder->rig->before, matrix);
    if (view.data)
        matrix_copy(
            &view, &(struct matrix){&bytes, view.type, view.groups, view.rows, view.cols, 0, 0, 0});
}

static void poison_group(const struct builder *builder, int group, int64_t start, int64_t size)
{
    const struct matrix *a = &builder->problem->a, *b = &builder->problem->b;
    const bool ragged_m = builder->scenario.ragged == RAGGED_M;
    const struct matrix parts[] = {ragged_m ? matrix_window(a, start, 0, size, a->cols)
                                            : matrix_window(a, 0, start, a->rows, size),
                                   ragged_m ? matrix_group(b, group)
                                            : matrix_window(b, start, 0, size, b->cols)};
    poison(builder, &parts[0]);
    poison(builder, &parts[1]);
}

static void add_sizes(const struct builder *builder)
{
    const struct scenario *scenario = &builder->scenario;
    struct problem *problem = builder->problem;
    const enum element type = has(builder, SIZES_INT64) ? ELEMENT_INT64 : ELEMENT_INT32;
    problem->sizes = place(builder, type, 1, 1, scenario->groups);
    problem->fault = builder->rig->fault;
    const struct matrix view = rig_view(builder->rig, builder->rig->before, &problem->sizes);
    int64_t start = 0;
    for (int group = 0; group < scenario->groups; group++) {
        const int size = scenario->sizes[group % SCENARIO_SIZES];
        number_store(type, element_of(&view, 0, 0, group), size);
        if (has(builder, NAN_NEIGHBOURS) && group % 2 == 1)
            poison_group(builder, group, start, size);
        start += size;
    }
}

static void reverse_weights(struct problem *problem, int64_t *offsets)
{
    struct matrix *b = &problem->b;
    b->data = matrix_group(b, b->groups - 1).data;
    for (int64_t group = 0; group < b->groups; group++)
        offsets[group] = -group * b->group_stride;
    b->group_stride = 0;
    problem->b_offsets = offsets;
}

static void add_b(const struct builder *builder)
{
    if (builder->scenario.typing.quantizing)
        weight_init(builder->weight, builder->rig, &builder->scenario, builder->seed,
                    builder->problem);
    else
        add_factor(builder, OPERAND_B, has(builder, B_COLUMNS));
}

static const int32_t *list_rows(const struct builder *builder)
{
    const int32_t count = builder->scenario.m;
    const struct matrix list = place(builder, ELEMENT_INT32, 1, 1, count);
    int32_t *rows = rig_view(builder->rig, builder->rig->before, &list).data;
    for (int32_t i = 0; i < count; i++)
        rows[i] = count - 1 - i;
    return list.data;
}

static void add_gate(const struct builder *builder)
{
    const struct device *device = builder->rig->device;
    struct problem *problem = builder->problem, other = *problem, gated = *problem;
    struct builder second = *builder;
    second.problem = &other;
    second.weight++;
    second.seed += SCENARIO_MOST_PROBLEMS;
    add_b(&second);
    add_epilogue(&second);

    gated.alpha = 1;
    gated.row_invariant = true;
    gated.activation = builder->scenario.activation;
    gated.gate = (struct gate){true,
                               has(builder, NOISY) ? 7 : INFINITY,
                               1,
                               (char *)other.b.data - (char *)gated.b.data,
                               (char *)other.bias.data - (char *)gated.bias.data,
                               .b_coding = other.b_coding};
    if (has(builder, ROWS_REVERSED))
        gated.gate.a_rows = list_rows(builder);
    if (device->ops->gates && device->ops->gates(device, &gated))
        *problem = gated;
}

/* Of a list's weights, and of their gates. */
static void list_weights(struct trial *trial)
{
    struct problem *problem = &trial->problems[0];
    for (int i = 0; i <= problem->gate.is_there && problem->b_coding; i++)
        weight_list(&trial->weights[0][i], trial->plane_offsets[i]);
    if (problem->b_coding)
        return;
    reverse_weights(problem, trial->b_offsets[0]);
    if (!problem->gate.is_there)
        return;

    /* The gates stay in order, so the two lists differ. */
    const int64_t last = problem->b.groups - 1, stride = -problem->b_offsets[1];
    problem->gate.b_shift_bytes -= last * stride * (int64_t)element_size(problem->b.type);
    for (int64_t group = 0; group <= last; group++)
        trial->b_offsets[1][group] = group * stride;
    problem->gate.b_offsets = trial->b_offsets[1];
}

static void build(const struct builder *builder)
{
    const struct scenario *scenario = &builder->scenario;
    const struct typing *typing = &scenario->typing;
    const int64_t b_groups = scenario->ragged == RAGGED_M ? scenario->groups : 1;
    const int64_t d_groups = scenario->ragged == RAGGED_K ? scenario->groups : 1;
    struct problem *problem = builder->problem;
    *problem = (struct problem){.alpha = 1,
                                .ragged = scenario->ragged,
                                .tf32 = typing->tf32,
                                .has_block_scales = typing->block_scales};
    problem->a =
        (struct matrix){.type = typing->a, .groups = 1, .rows = scenario->m, .cols = scenario->k};
    problem->b = (struct matrix){
        .type = typing->b, .groups = b_groups, .rows = scenario->k, .cols = scenario->n};
    problem->d = place(builder, typing->d, d_groups, scenario->m, scenario->n);
    add_b(builder);
    add_factor(builder, OPERAND_A, has(builder, A_COLUMNS) && !has(builder, GATED));
    add_epilogue(builder);
    if (scenario->ragged != RAGGED_NONE)
        add_sizes(builder);
    if (has(builder, GATED))
        add_gate(builder);
    const struct device *device = builder->rig->device;
    problem->summation = device->ops->summation(device, problem);
}

void trial_init(struct trial *trial, struct rig *rig, const struct scenario *scenario)
{
    trial->scenario = *scenario;
    trial->problem_count = scenario->problems > 1 ? scenario->problems : 1;
    trial->row_period = scenario->traits & EVERY_CODE ? BYTE_CODES : TRIAL_ROW_PERIOD;
    rig_clear(rig);
    for (int i = 0; i < trial->problem_count; i++)
        build(&(struct builder){rig, scenario_member(scenario, i), &trial->problems[i],
                                trial->weights[i], scenario->traits & TWINS ? 0 : i,
                                trial->row_period});
    if (scenario->traits & B_OFFSETS)
        list_weights(trial);
}

enum status trial_run(struct trial *trial, struct rig *rig, struct error *error)
{
    const struct stage stage = {.problems = trial->problems, .problem_count = trial->problem_count};
    *rig->fault = (struct ragged_fault){0};
    if (rig_upload(rig, error) || rig_run(rig, LANE_COMPUTE, &stage, error))
        return error->status;
    return rig_download(rig, error);
}

struct ragged_fault trial_fault(const struct trial *trial)
{
    const struct scenario *scenario = &trial->scenario;
    int64_t room = scenario->ragged == RAGGED_M ? scenario->m : scenario->k;
    for (int group = 0; group < scenario->groups; group++) {
        const int size = scenario->sizes[group % SCENARIO_SIZES];
        if (size < 0 || size > room)
            return (struct ragged_fault){true, group, size};
        room -= size;
    }
    return (struct ragged_fault){0};
}
