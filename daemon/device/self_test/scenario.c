#include "daemon/device/self_test/scenario.h"

#include <stdio.h>

#include "daemon/device/self_test/rig.h"

enum {
    USUAL_TYPINGS = 8,
    TALLEST_TILE = 256,
    TILE_HEIGHT_STEP = 16,
    WITH_ALL = WITH_C | WITH_BIAS | WITH_SCALES
};

#define TYPES(A, B, D, ...)                                                                        \
    {                                                                                              \
        .a = ELEMENT_##A, .b = ELEMENT_##B, .d = ELEMENT_##D, __VA_ARGS__                          \
    }
#define FORMAT(NAME, DATA, SCALES, rows, ...)                                                      \
    {                                                                                              \
        FORMAT_##NAME, ELEMENT_##DATA, ELEMENT_##SCALES, rows, .block_cols = __VA_ARGS__           \
    }

/* The usual ones come first. */
static const struct typing typings[] = {
    TYPES(BF16, BF16, BF16),
    TYPES(F16, F16, F16),
    TYPES(E4M3, E4M3, BF16),
    TYPES(INT8, INT8, INT32),
    TYPES(F32, F32, F32, .tf32 = true),
    TYPES(F32, F32, F32),
    TYPES(F64, F64, F64),
    TYPES(E4M3, E4M3, BF16, .block_scales = ELEMENT_F32),
    TYPES(BF16, BF16, F32),
    TYPES(F16, F16, F32),
    TYPES(E4M3, E5M2, F32),
    TYPES(E5M2, E4M3, F16),
    TYPES(E5M2, E5M2, F32),
    TYPES(INT8, INT8, F32),
    TYPES(INT8, INT8, BF16),
    TYPES(INT8, INT8, F16),
    TYPES(E5M2, E4M3, F32, .block_scales = ELEMENT_E8M0),
};

static const struct quantizing quantizings[] = {
    FORMAT(INT4, INT32, BF16, 1, 128),
    FORMAT(MXFP4, UINT8, E8M0, 1, 32),
    FORMAT(FP8, E4M3, F32, 128, 128),
    FORMAT(GPTQ, INT32, F16, 1, 128, .has_zeros = true),
    FORMAT(AWQ, INT32, F16, 1, 64, .has_zeros = true),
    FORMAT(NVFP4, UINT8, E4M3, 1, 16, .has_globals = true),
    FORMAT(INT8, INT8, F16, 1, 0),
    FORMAT(GPTQ_V2, INT32, F16, 1, 32, .has_zeros = true, .has_g_idx = true),
    FORMAT(INT4, INT32, F32, 1, 32, .has_zeros = true),
    FORMAT(NVFP4, UINT8, E4M3, 1, 16),
    FORMAT(FP8, E5M2, F16, 3, 32),
    FORMAT(FP8, E4M3, F16, 0, 0),
    FORMAT(INT8, INT8, E8M0, 1, 20),
    FORMAT(GPTQ, INT32, BF16, 1, 32, .has_zeros = true),
    FORMAT(AWQ, INT32, BF16, 1, 256, .has_zeros = true),
};

enum {
    TYPING_COUNT = sizeof typings / sizeof *typings,
    QUANTIZING_COUNT = sizeof quantizings / sizeof *quantizings
};

#define DENSE(name_, m_, n_, k_, ...)                                                              \
    {                                                                                              \
        .name = (name_), .m = (m_), .n = (n_), .k = (k_), .traits = __VA_ARGS__                    \
    }
#define CUT(name_, m_, n_, k_, traits_, ragged_, groups_, ...)                                     \
    DENSE(name_, m_, n_, k_, (traits_), .ragged = (ragged_), .groups = (groups_),                  \
          .sizes = {__VA_ARGS__})

/* The simplest come first, since a fault in one explains those after it. */
static const struct scenario scenarios[] = {
    DENSE("one stage", 64, 64, 32, EACH_LAYOUT),
    DENSE("whole tiles", 256, 256, 256, EACH_LAYOUT | EACH_OUTPUT),
    DENSE("one element", 1, 1, 1, EACH_LAYOUT | QUICK),
    DENSE("edges", 131, 71, 301, EACH_FORMAT | EACH_LAYOUT | EACH_OUTPUT | QUICK),
    DENSE("aligned edges", 300, 328, 168, EACH_LAYOUT | QUICK),
    DENSE("one row", 1, 520, 200, EACH_LAYOUT | EACH_FORMAT),
    DENSE("one column", 270, 1, 200, EACH_LAYOUT),
    DENSE("deep", 70, 136, 1700, EACH_FORMAT),
    DENSE("many tiles", 1540, 2570, 40, 0),
    DENSE("every code", 256, 8, 1, EVERY_CODE | EACH_OUTPUT),

    DENSE("odd window", 40, 75, 150, ONLY_FORMATS | EACH_FORMAT | ODD_WINDOW),
    DENSE("every other row", 40, 140, 300, ONLY_FORMATS | EACH_FORMAT | EVERY_OTHER_ROW),
    DENSE("transposed", 40, 140, 150, ONLY_FORMATS | EACH_FORMAT | TRANSPOSED_WEIGHT | QUICK),

    DENSE("odd D", 70, 75, 50, D_ODD | EACH_OUTPUT),
    DENSE("D in columns", 136, 80, 50, D_COLUMNS | WITH_ALL | EACH_OUTPUT),
    DENSE("reversed D", 37, 41, 50, D_REVERSED | WITH_ALL),
    DENSE("bias", 200, 264, 50, WITH_BIAS | WITH_SCALES | EACH_OUTPUT | QUICK, ACTIVATION_RELU),
    DENSE("f32 bias", 90, 72, 50, WITH_BIAS | F32_BIAS | EACH_OUTPUT),
    DENSE("epilogue", 140, 75, 50, WITH_ALL | WITH_CARRY | D_ODD | EACH_OUTPUT | QUICK),
    DENSE("broadcast", 70, 72, 50, WITH_ALL | BROADCAST | EACH_OUTPUT),
    DENSE("C is D", 140, 136, 50, WITH_C | IN_PLACE | EACH_OUTPUT),
    DENSE("carry is D", 140, 136, 50, WITH_CARRY | IN_PLACE | EACH_OUTPUT),
    DENSE("C of whole tiles", 512, 200, 64, WITH_C | EACH_OUTPUT | QUICK),
    DENSE("gelu", 40, 72, 50, WITH_BIAS | EACH_OUTPUT, ACTIVATION_GELU),
    DENSE("tanh gelu", 40, 72, 50, WITH_BIAS, ACTIVATION_GELU_TANH),
    DENSE("silu", 40, 72, 50, WITH_BIAS, ACTIVATION_SILU),
    DENSE("quick_gelu", 40, 72, 50, WITH_BIAS, ACTIVATION_QUICK_GELU),
    DENSE("gelu of many tiles", 430, 1224, 700, WITH_BIAS, ACTIVATION_GELU_TANH),
    DENSE("no k", 70, 72, 0, WITHOUT_PRODUCT | QUICK),
    DENSE("no product", 70, 72, 50, WITHOUT_PRODUCT | WITH_ALL | EACH_OUTPUT),

    DENSE("long k", 24, 40, 8200, WITH_ALL | WITH_CARRY | EACH_OUTPUT | QUICK),
    DENSE("wide long k", 200, 136, 4200, 0),
    DENSE("noise", 270, 264, 700, EACH_FORMAT | NOISY | EACH_OUTPUT),
    DENSE("noisy epilogue", 140, 72, 300, NOISY | WITH_ALL | EACH_OUTPUT, ACTIVATION_SILU),
    DENSE("noisy long k", 24, 40, 8200, NOISY),
    DENSE("twins", 300, 72, 400, NOISY | TWINS | WITH_BIAS | EACH_OUTPUT, .problems = 8),
    DENSE("long twins", 40, 40, 4200, NOISY | TWINS, .problems = 4),
    DENSE("short list", 150, 150, 150, WITH_ALL | QUICK, .problems = 3),
    DENSE("long list", 280, 280, 200, WITH_ALL | D_ODD, .problems = SCENARIO_MOST_PROBLEMS),
    DENSE("mixed list", 100, 100, 100, WITH_ALL | MIXED_TYPES, .problems = TYPING_COUNT),

    CUT("ragged M", 600, 136, 150, EACH_FORMAT | EACH_LAYOUT | QUICK, RAGGED_M, 6, 3, 0, 270, 129,
        0, 47),
    CUT("ragged M epilogue", 180, 72, 50, WITH_ALL | SIZES_INT64 | EACH_OUTPUT, RAGGED_M, 4, 70, 1,
        0, 99),
    CUT("ragged M bias", 180, 72, 50, WITH_BIAS | NAN_NEIGHBOURS, RAGGED_M, 4, 41, 30, 70, 39),
    CUT("ragged M list", 200, 136, 150, B_OFFSETS | EACH_FORMAT | EACH_LAYOUT | QUICK, RAGGED_M, 3,
        90, 7, 103),
    CUT("ragged M empty", 40, 24, 24, WITH_BIAS, RAGGED_M, 2, 0, 0),
    CUT("ragged M no product", 40, 24, 24, WITHOUT_PRODUCT | WITH_ALL, RAGGED_M, 2, 9, 20),
    CUT("ragged M groups", 3100, 16, 24, 0, RAGGED_M, SCENARIO_MOST_GROUPS, 1, 0, 5, 2, 0, 0, 11,
        3),
    CUT("ragged M noise", 400, 72, 300, NOISY, RAGGED_M, 3, 10, 300, 90),
    CUT("ragged M negative", 40, 24, 24, QUICK, RAGGED_M, 3, 9, -1, 20),
    CUT("ragged M too long", 40, 24, 24, SIZES_INT64, RAGGED_M, 3, 9, 20, 12),

    DENSE("gate", 250, 136, 150, GATED | EACH_FORMAT | EACH_LAYOUT | QUICK, ACTIVATION_RELU),
    DENSE("gate of one row", 1, 72, 300, GATED | NOISY, ACTIVATION_SILU),
    DENSE("gate of many tiles", 330, 8520, 16, GATED | ROWS_REVERSED | WITH_BIAS, ACTIVATION_RELU),
    DENSE("deep gate", 200, 72, 1300, GATED | ROWS_REVERSED | NOISY, ACTIVATION_QUICK_GELU),
    DENSE("gates", 200, 200, 200, GATED | ROWS_REVERSED | WITH_BIAS | NOISY, ACTIVATION_GELU,
          .problems = 12),
    CUT("ragged gate", 600, 72, 150, GATED | ROWS_REVERSED | WITH_BIAS | NOISY | QUICK, RAGGED_M, 6,
        3, 0, 270, 129, 0, 65),
    CUT("ragged gate list", 200, 72, 150, GATED | B_OFFSETS | EACH_LAYOUT | EACH_FORMAT, RAGGED_M,
        3, 90, 7, 103),

    CUT("ragged K", 140, 136, 500, EACH_LAYOUT | QUICK, RAGGED_K, 6, 3, 0, 270, 129, 0, 47),
    CUT("ragged K epilogue", 70, 72, 170, WITH_ALL | SIZES_INT64 | EACH_OUTPUT, RAGGED_K, 4, 70, 1,
        0, 99),
    CUT("ragged K NaN", 70, 72, 210, NAN_NEIGHBOURS | EACH_LAYOUT, RAGGED_K, 5, 1, 1, 67, 30, 99),
    CUT("ragged K empty", 128, 128, 128, 0, RAGGED_K, 2, 0, 128),
    CUT("ragged K no product", 40, 24, 30, WITHOUT_PRODUCT | WITH_ALL, RAGGED_K, 2, 9, 20),
    CUT("ragged K groups", 8, 16, 3100, 0, RAGGED_K, SCENARIO_MOST_GROUPS, 1, 0, 5, 2, 0, 0, 11, 3),
    CUT("ragged K many tiles", 300, 700, 2100, NAN_NEIGHBOURS, RAGGED_K, 8, 1, 127, 128, 900, 15, 0,
        641, 257),
    CUT("ragged K noise", 140, 72, 600, NOISY, RAGGED_K, 2, 299, 301),
    CUT("ragged K negative", 40, 24, 40, SIZES_INT64, RAGGED_K, 3, 9, 20, -7),
    CUT("ragged K too long", 40, 24, 40, QUICK, RAGGED_K, 3, 9, INT32_MAX, 1),
};

struct walk {
    bool (*visit)(const struct scenario *scenario, void *context);
    void *context;
    bool quick, going;
    unsigned turn, format_turn;
};

static unsigned layout_traits(uint64_t number)
{
    return (number & 1 ? 0 : B_COLUMNS) | (number & 2 ? A_COLUMNS : 0);
}

static void walk_typings(struct walk *walk, const struct scenario *template)
{
    const unsigned traits = template->traits;
    const int typing_count = traits & EACH_OUTPUT && !walk->quick ? TYPING_COUNT : USUAL_TYPINGS;
    for (int t = 0; t < typing_count; t++) {
        const bool is_scaled = typings[t].block_scales;
        const bool each = traits & EACH_LAYOUT && !walk->quick && t < USUAL_TYPINGS && !is_scaled;
        if ((is_scaled && template->ragged == RAGGED_K) ||
            (traits & GATED && element_size(typings[t].a) != 2))
            continue;
        for (unsigned layout = 0; layout < (each ? 4 : 1) && walk->going; layout++) {
            struct scenario scenario = *template;
            scenario.typing = typings[t];
            scenario.traits |= layout_traits(each ? layout : walk->turn++);
            walk->going = walk->visit(&scenario, walk->context);
        }
    }
}

static void walk_formats(struct walk *walk, const struct scenario *template)
{
    const int count = template->traits & EACH_FORMAT && !walk->quick ? QUANTIZING_COUNT : 1;
    /* A quick walk has so few gates that each must have a format that the gated kernels take. */
    while (walk->quick && template->traits & GATED &&
           format_traits(quantizings[walk->format_turn % QUANTIZING_COUNT].format)->is_transposed)
        walk->format_turn++;
    for (int i = 0; i < 2 * count && walk->going; i++) {
        const enum element type = i % 2 ? ELEMENT_F16 : ELEMENT_BF16;
        struct scenario scenario = *template;
        scenario.typing = (struct typing){
            type, type, ELEMENT_F32,
            .quantizing = &quantizings[(walk->format_turn + i / 2) % QUANTIZING_COUNT]};
        scenario.typing.d = template->traits & (NOISY | GATED) ? type : ELEMENT_F32;
        scenario.traits |= layout_traits(walk->turn++);
        walk->going = walk->visit(&scenario, walk->context);
    }
    walk->format_turn++;
}

static void walk_scenario(struct walk *walk, const struct scenario *template)
{
    if (walk->quick && !(template->traits & QUICK))
        return;
    if (!(template->traits & ONLY_FORMATS))
        walk_typings(walk, template);
    if (!(template->traits & (EVERY_CODE | MIXED_TYPES | WITHOUT_PRODUCT | NAN_NEIGHBOURS)))
        walk_formats(walk, template);
}

void scenarios_visit(bool quick, bool (*visit)(const struct scenario *scenario, void *context),
                     void *context)
{
    struct walk walk = {visit, context, quick, .going = true};
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        walk_scenario(&walk, &scenarios[i]);

    /* The sm90 kernels have a loop for each height of tile. */
    for (int height = TILE_HEIGHT_STEP; height <= TALLEST_TILE; height += TILE_HEIGHT_STEP) {
        walk_scenario(&walk, &(struct scenario)DENSE("height", height - 3, 72, 140, EACH_LAYOUT));
        walk_scenario(&walk, &(struct scenario)DENSE("height with a bias", height - 3, 72, 140,
                                                     WITH_BIAS | EACH_LAYOUT));
        walk_scenario(
            &walk, &(struct scenario)DENSE("gate height", height - 3, 8, 140, GATED | EACH_LAYOUT));
    }
}

static int length_up_to(int most, uint64_t bits)
{
    return 1 + (int)(bits % (uint64_t)most);
}

struct scenario scenario_member(const struct scenario *scenario, int index)
{
    struct scenario member = *scenario;
    if (index == 0)
        return member;
    member.m = length_up_to(scenario->m, scramble(index, 0));
    member.traits ^= layout_traits((unsigned)index + 1);
    if (scenario->traits & TWINS) {
        member.traits |= index % 3 == 0 ? D_ODD : 0;
        return member;
    }
    member.n = length_up_to(scenario->n, scramble(index, 1));
    member.n += index % 2 ? 0 : -member.n & 7;
    member.k = length_up_to(scenario->k, scramble(index, 2));
    member.traits &= (unsigned)scramble(index, 3) | ~(unsigned)(WITH_ALL | D_ODD | ROWS_REVERSED);
    if (scenario->traits & MIXED_TYPES)
        member.typing = typings[index % TYPING_COUNT];
    return member;
}

void scenario_describe(const struct scenario *scenario, char *text, size_t size)
{
    const struct typing *typing = &scenario->typing;
    const struct quantizing *quantizing = typing->quantizing;
    char b[32];
    if (quantizing)
        snprintf(b, sizeof b, "%s/%d/%s", format_traits(quantizing->format)->name,
                 quantizing->block_cols, element_name(quantizing->scales));
    else
        snprintf(b, sizeof b, "%s%s", element_name(typing->b), typing->block_scales ? "/128" : "");
    snprintf(text, size, "%s %s*%s=%s A:%s B:%s %dx%dx%d", scenario->name,
             typing->tf32 ? "tf32" : element_name(typing->a), b, element_name(typing->d),
             scenario->traits & A_COLUMNS ? "cols" : "rows",
             scenario->traits & B_COLUMNS ? "cols" : "rows", scenario->m, scenario->n, scenario->k);
}
