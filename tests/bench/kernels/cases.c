#include "tests/bench/kernels/cases.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "tests/bench/common/process.h"
#include "tests/bench/common/selection.h"
#include "tests/bench/common/twister.h"

static const struct target dense = {"dense", 1.00, 0.93}, unaligned = {"unaligned", 0, 3.0},
                           layouts = {"layouts", 0, 0.97}, fp8 = {"fp8", 0, 0.95},
                           int8 = {"int8", 0, 1.00}, tf32 = {"tf32", 0, 0.95},
                           f32 = {"f32", 0, 0.87}, f64 = {"f64", 0, 0.80},
                           mixed_small = {"mixed-small", 0, 1.1},
                           mixed_medium = {"mixed-medium", 0, 1.8},
                           mixed_large = {"mixed-large", 0, 1.2}, ragged = {"ragged", 1.10, 1.00},
                           ragged_h200 = {"ragged", 1.25, 1.00}, wgrad = {"wgrad", 1.10, 0},
                           random_shapes = {"random", 0.97, 0.80}, epilogue = {"epilogue", 0, 0.90},
                           invariant = {"invariant", 0, 0}, portable = {"portable", 0, 0.50};

#define SHAPE(M, N, K) .type = ELEMENT_BF16, .m = (M), .n = (N), .k = (K)
#define BF16(M, N, K) "bf16-" #M "x" #N "x" #K, SHAPE(M, N, K)
#define CUBE(TYPE) .type = (TYPE), .m = 4096, .n = 4096, .k = 4096
#define MANY(KIND, COUNT, N, K, M)                                                                 \
    .kind = (KIND), .type = ELEMENT_BF16, .count = (COUNT), .n = (N), .k = (K), .m = (M)

/* The layers come last, which gives their peer time to import PyTorch. */
static const struct kernel_case fixed[] = {
    {BF16(8192, 8192, 8192), .target = &dense},
    {BF16(4096, 4096, 4096), .target = &dense},
    {BF16(2048, 2048, 2048), .target = &dense},
    {BF16(4096, 14336, 4096), .target = &dense},
    {BF16(128, 14336, 4096), .target = &dense},
    {BF16(16, 14336, 4096), .target = &dense},
    {BF16(16, 4096, 4096), .target = &dense},
    {BF16(256, 256, 65536), .target = &dense},
    {BF16(4095, 4097, 4093), .target = &unaligned},
    {"f16-4096", &layouts, CUBE(ELEMENT_F16)},
    {"bf16-4096-nn", &layouts, CUBE(ELEMENT_BF16), .b_in_rows = true},
    {"bf16-4096-tn", &layouts, CUBE(ELEMENT_BF16), .a_in_columns = true, .b_in_rows = true},
    {"bf16-4096-tt", &layouts, CUBE(ELEMENT_BF16), .a_in_columns = true},
    {"fp8-4096", &fp8, CUBE(ELEMENT_E4M3)},
    {"int8-4096", &int8, CUBE(ELEMENT_INT8)},
    {"tf32-4096", &tf32, CUBE(ELEMENT_F32), .tf32 = true},
    {"f32-4096", &f32, CUBE(ELEMENT_F32)},
    {"f64-4096", &f64, CUBE(ELEMENT_F64)},
    {"epilogue-bias-gelu", &epilogue, SHAPE(4096, 4096, 1024), .bias_and_gelu = true},
    {"epilogue-c", &epilogue, SHAPE(4096, 4096, 1024), .adds_c = true},
    {"invariant-16", &invariant, SHAPE(16, 1024, 14336), .row_invariant = true},
    {"invariant-4096", &invariant, SHAPE(4096, 1024, 14336), .row_invariant = true},
    {"portable-4096", &portable, CUBE(ELEMENT_BF16), .portable = true},
    {"mixed-small", &mixed_small, MANY(CASE_MIXED, 256, 1024, 1024, 64)},
    {"mixed-medium", &mixed_medium, MANY(CASE_MIXED, 64, 4096, 4096, 512)},
    {"mixed-large", &mixed_large, MANY(CASE_MIXED, 64, 4096, 4096, 2048)},
    {"mixtral-up", &ragged, MANY(CASE_RAGGED, 8, 28672, 4096, 8192)},
    {"dsv3-up", &ragged, MANY(CASE_RAGGED, 32, 4096, 7168, 8192)},
    {"qwen3-up", &ragged, MANY(CASE_RAGGED, 128, 1536, 2048, 32768)},
    {"qwen3-down", &ragged, MANY(CASE_RAGGED, 128, 2048, 768, 32768)},
    {"qwen3-decode", &ragged, MANY(CASE_RAGGED, 128, 1536, 2048, 512)},
    {"dsv3-decode", &ragged, MANY(CASE_RAGGED, 32, 4096, 7168, 256)},
    {"portable-qwen3-up", &portable, MANY(CASE_RAGGED, 128, 1536, 2048, 32768), .portable = true},
    {"mixtral-up-wgrad", &wgrad, MANY(CASE_WGRAD, 8, 28672, 4096, 8192)},
    {"dsv3-up-wgrad", &wgrad, MANY(CASE_WGRAD, 32, 4096, 7168, 8192)},
    {"qwen3-up-wgrad", &wgrad, MANY(CASE_WGRAD, 128, 1536, 2048, 32768)},
    {"qwen3-down-wgrad", &wgrad, MANY(CASE_WGRAD, 128, 2048, 768, 32768)},
};

enum {
    FIXED_COUNT = sizeof fixed / sizeof *fixed,
    RANDOM_COUNT = 30,
    SHAPE_MOST = 1 << 20
};

static void append(struct case_list *list, const struct kernel_case *c)
{
    if (list->count == CASES_MOST)
        die("more than %d cases", CASES_MOST);
    list->cases[list->count++] = *c;
}

static bool choose_fixed(const char *word, bool chosen[])
{
    const char *names[FIXED_COUNT];
    bool found = false;
    for (size_t i = 0; i < FIXED_COUNT; i++) {
        names[i] = fixed[i].name;
        if (strcmp(fixed[i].target->name, word) == 0)
            chosen[i] = found = true;
    }
    return found || selection_add(word, names, FIXED_COUNT, chosen);
}

static bool parse_dimension(char **text, char after, int64_t *dimension)
{
    *dimension = strtol(*text, text, 10);
    return *(*text)++ == after && *dimension > 0 && *dimension <= SHAPE_MOST;
}

static bool add_shape(struct case_list *list, const char *word)
{
    struct kernel_case c = {.kind = CASE_DENSE};
    char type[sizeof c.name];
    snprintf(c.name, sizeof c.name, "%s", word);
    memcpy(type, c.name, sizeof type);
    char *shape = strchr(type, '-');
    if (!shape)
        return false;
    *shape++ = '\0';
    c.tf32 = strcmp(type, "tf32") == 0;
    c.type = c.tf32 ? ELEMENT_F32 : strcmp(type, "fp8") == 0 ? ELEMENT_E4M3 : element_parse(type);
    if (element_sum_type(c.type) == ELEMENT_NONE || !parse_dimension(&shape, 'x', &c.m) ||
        !parse_dimension(&shape, 'x', &c.n) || !parse_dimension(&shape, '\0', &c.k))
        return false;
    append(list, &c);
    return true;
}

const char *cases_add_named(struct case_list *list, char *const words[], size_t count)
{
    bool chosen[FIXED_COUNT] = {false};
    for (size_t i = 0; i < count; i++)
        if (!choose_fixed(words[i], chosen) && !add_shape(list, words[i]))
            return words[i];
    for (size_t i = 0; i < FIXED_COUNT; i++)
        if (chosen[i] || count == 0)
            append(list, &fixed[i]);
    return NULL;
}

static int64_t draw_log_uniform(struct twister *twister, double least, double most, int multiple)
{
    const double value = least * pow(most / least, twister_next(twister) / (double)UINT32_MAX);
    return llround(value / multiple) * multiple;
}

void cases_add_random(struct case_list *list, uint32_t seed)
{
    struct twister twister;
    twister_init(&twister, seed);
    for (int i = 0; i < RANDOM_COUNT; i++) {
        struct kernel_case c = {.target = &random_shapes, .type = ELEMENT_BF16};
        c.m = draw_log_uniform(&twister, 1, 16384, 1);
        c.n = draw_log_uniform(&twister, 256, 16384, 8);
        c.k = draw_log_uniform(&twister, 256, 16384, 8);
        snprintf(c.name, sizeof c.name, "bf16-%dx%dx%d", (int)c.m, (int)c.n, (int)c.k);
        append(list, &c);
    }
}

const struct target *case_target(const struct kernel_case *c, const char *device)
{
    return c->target == &ragged && strstr(device, "H200") ? &ragged_h200 : c->target;
}

static double group_weight(int group, int groups)
{
    return pow(37 * group % groups + 1, -0.7);
}

void case_group_sizes(const struct kernel_case *c, int32_t sizes[])
{
    double total = 0;
    for (int g = 0; g < c->count; g++)
        total += group_weight(g, c->count);
    sizes[0] = (int32_t)c->m;
    for (int g = 1; g < c->count; g++) {
        sizes[g] = (int32_t)floor((double)c->m * group_weight(g, c->count) / total);
        sizes[0] -= sizes[g];
    }
}
