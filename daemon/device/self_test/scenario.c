#include "daemon/device/self_test/scenario.h"

#include <stdio.h>

#include "daemon/device/self_test/rig.h"

enum {
    USUAL_TYPINGS = 7,
    TALLEST_TILE = 256,
    TILE_HEIGHT_STEP = 16,
    WITH_ALL = WITH_C | WITH_BIAS | WITH_SCALES
};

/* The usual ones come first. */
static const struct typing typings[] = {
    {ELEMENT_BF16, ELEMENT_BF16, ELEMENT_BF16, false},
    {ELEMENT_F16, ELEMENT_F16, ELEMENT_F16, false},
    {ELEMENT_E4M3, ELEMENT_E4M3, ELEMENT_BF16, false},
    {ELEMENT_INT8, ELEMENT_INT8, ELEMENT_INT32, false},
    {ELEMENT_F32, ELEMENT_F32, ELEMENT_F32, true},
    {ELEMENT_F32, ELEMENT_F32, ELEMENT_F32, false},
    {ELEMENT_F64, ELEMENT_F64, ELEMENT_F64, false},
    {ELEMENT_BF16, ELEMENT_BF16, ELEMENT_F32, false},
    {ELEMENT_F16, ELEMENT_F16, ELEMENT_F32, false},
    {ELEMENT_E4M3, ELEMENT_E5M2, ELEMENT_F32, false},
    {ELEMENT_E5M2, ELEMENT_E4M3, ELEMENT_F16, false},
    {ELEMENT_E5M2, ELEMENT_E5M2, ELEMENT_F32, false},
    {ELEMENT_INT8, ELEMENT_INT8, ELEMENT_F32, false},
    {ELEMENT_INT8, ELEMENT_INT8, ELEMENT_BF16, false},
    {ELEMENT_INT8, ELEMENT_INT8, ELEMENT_F16, false},
};

enum {
    TYPING_COUNT = sizeof typings / sizeof *typings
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
    DENSE("edges", 131, 71, 301, EACH_LAYOUT | EACH_OUTPUT | QUICK),
    DENSE("aligned edges", 300, 328, 168, EACH_LAYOUT | QUICK),
    DENSE("one row", 1, 520, 200, EACH_LAYOUT),
    DENSE("one column", 270, 1, 200, EACH_LAYOUT),
    DENSE("deep", 70, 136, 1700, 0),
    DENSE("many tiles", 1540, 2570, 40, 0),
    DENSE("every code", 256, 8, 1, EVERY_CODE | EACH_OUTPUT),

    DENSE("odd D", 70, 75, 50, D_ODD | EACH_OUTPUT),
    DENSE("D in columns", 136, 80, 50, D_COLUMNS | WITH_ALL | EACH_OUTPUT),
    DENSE("reversed D", 37, 41, 50, D_REVERSED | WITH_ALL),
    DENSE("bias", 200, 264, 50, WITH_BIAS | WITH_SCALES | EACH_OUTPUT | QUICK, ACTIVATION_RELU),
    DENSE("f32 bias", 90, 72, 50, WITH_BIAS | F32_BIAS | EACH_OUTPUT),
    DENSE("epilogue", 140, 75, 50, WITH_ALL | WITH_CARRY | D_ODD | EACH_OUTPUT | QUICK),
    DENSE("broadcast", 70, 72, 50, WITH_ALL | BROADCAST | EACH_OUTPUT),
    DENSE("C is D", 140, 136, 50, WITH_C | IN_PLACE | EACH_OUTPUT),
    DENSE("carry is D", 140, 136, 50, WITH_CARRY | IN_PLACE | EACH_OUTPUT),
    DENSE("gelu", 40, 72, 50, WITH_BIAS | EACH_OUTPUT, ACTIVATION_GELU),
    DENSE("tanh gelu", 40, 72, 50, WITH_BIAS, ACTIVATION_GELU_TANH),
    DENSE("silu", 40, 72, 50, WITH_BIAS, ACTIVATION_SILU),
    DENSE("no k", 70, 72, 0, WITHOUT_PRODUCT | QUICK),
    DENSE("no product", 70, 72, 50, WITHOUT_PRODUCT | WITH_ALL | EACH_OUTPUT),

    DENSE("long k", 24, 40, 8200, WITH_ALL | WITH_CARRY | EACH_OUTPUT | QUICK),
    DENSE("wide long k", 200, 136, 4200, 0),
    DENSE("noise", 270, 264, 700, NOISY | EACH_OUTPUT),
    DENSE("noisy epilogue", 140, 72, 300, NOISY | WITH_ALL | EACH_OUTPUT, ACTIVATION_SILU),
    DENSE("noisy long k", 24, 40, 8200, NOISY),
    DENSE("twins", 300, 72, 400, NOISY | TWINS | WITH_BIAS | EACH_OUTPUT, .problems = 8),
    DENSE("long twins", 40, 40, 4200, NOISY | TWINS, .problems = 4),
    DENSE("short list", 150, 150, 150, WITH_ALL | QUICK, .problems = 3),
    DENSE("long list", 280, 280, 200, WITH_ALL | D_ODD, .problems = SCENARIO_MOST_PROBLEMS),
    DENSE("mixed list", 100, 100, 100, WITH_ALL | MIXED_TYPES, .problems = TYPING_COUNT),

    CUT("ragged M", 600, 136, 150, EACH_LAYOUT | QUICK, RAGGED_M, 6, 3, 0, 270, 129, 0, 47),
    CUT("ragged M epilogue", 180, 72, 50, WITH_ALL | SIZES_INT64 | EACH_OUTPUT, RAGGED_M, 4, 70, 1,
        0, 99),
    CUT("ragged M bias", 180, 72, 50, WITH_BIAS | NAN_NEIGHBOURS, RAGGED_M, 4, 41, 30, 70, 39),
    CUT("ragged M list", 200, 136, 150, B_OFFSETS | EACH_LAYOUT | QUICK, RAGGED_M, 3, 90, 7, 103),
    CUT("ragged M empty", 40, 24, 24, WITH_BIAS, RAGGED_M, 2, 0, 0),
    CUT("ragged M no product", 40, 24, 24, WITHOUT_PRODUCT | WITH_ALL, RAGGED_M, 2, 9, 20),
    CUT("ragged M groups", 3100, 16, 24, 0, RAGGED_M, SCENARIO_MOST_GROUPS, 1, 0, 5, 2, 0, 0, 11,
        3),
    CUT("ragged M noise", 400, 72, 300, NOISY, RAGGED_M, 3, 10, 300, 90),
    CUT("ragged M negative", 40, 24, 24, QUICK, RAGGED_M, 3, 9, -1, 20),
    CUT("ragged M too long", 40, 24, 24, SIZES_INT64, RAGGED_M, 3, 9, 20, 12),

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
    unsigned turn;
};

static unsigned layout_traits(uint64_t number)
{
    return (number & 1 ? 0 : B_COLUMNS) | (number & 2 ? A_COLUMNS : 0);
}

static void walk_scenario(struct walk *walk, const struct scenario *template)
{
    const unsigned traits = template->traits;
    if (walk->quick && !(traits & QUICK))
        return;
    const int typing_count = traits & EACH_OUTPUT && !walk->quick ? TYPING_COUNT : USUAL_TYPINGS;
    for (int t = 0; t < typing_count; t++) {
        const bool each = traits & EACH_LAYOUT && !walk->quick && t < USUAL_TYPINGS;
        for (unsigned layout = 0; layout < (each ? 4 : 1) && walk->going; layout++) {
            struct scenario scenario = *template;
            scenario.typing = typings[t];
            scenario.traits |= layout_traits(each ? layout : walk->turn++);
            walk->going = walk->visit(&scenario, walk->context);
        }
    }
}

void scenarios_visit(bool quick, bool (*visit)(const struct scenario *scenario, void *context),
                     void *context)
{
    struct walk walk = {visit, context, quick, true, 0};
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        walk_scenario(&walk, &scenarios[i]);

    /* The sm90 kernels have a loop for each height of tile. */
    for (int height = TILE_HEIGHT_STEP; height <= TALLEST_TILE; height += TILE_HEIGHT_STEP)
        walk_scenario(&walk, &(struct scenario)DENSE("height", height - 3, 72, 140, EACH_LAYOUT));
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
    member.traits &= (unsigned)scramble(index, 3) | ~(unsigned)(WITH_ALL | D_ODD);
    if (scenario->traits & MIXED_TYPES)
        member.typing = typings[index % TYPING_COUNT];
    return member;
}

void scenario_describe(const struct scenario *scenario, char *text, size_t size)
{
    const struct typing *typing = &scenario->typing;
    snprintf(text, size, "%s %s*%s=%s A:%s B:%s %dx%dx%d", scenario->name,
             typing->tf32 ? "tf32" : element_name(typing->a), element_name(typing->b),
             element_name(typing->d), scenario->traits & A_COLUMNS ? "cols" : "rows",
             scenario->traits & B_COLUMNS ? "cols" : "rows", scenario->m, scenario->n, scenario->k);
}
