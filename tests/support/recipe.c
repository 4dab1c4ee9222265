#include "tests/support/recipe.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>

struct recipe recipe_plain(enum element type, int64_t m, int64_t n, int64_t k)
{
    return (struct recipe){.a_type = type,
                           .b_type = type,
                           .d_type = element_default_output(type),
                           .m = m,
                           .n = n,
                           .k = k,
                           .alpha = 1,
                           .whole_numbers = true};
}

struct recipe recipe_of_kind(int kind)
{
    static const struct {
        enum element a, b;
        bool tf32;
    } kinds[RECIPE_KIND_COUNT] = {
        {ELEMENT_F16, ELEMENT_F16, false},   {ELEMENT_BF16, ELEMENT_BF16, false},
        {ELEMENT_F32, ELEMENT_F32, false},   {ELEMENT_F32, ELEMENT_F32, true},
        {ELEMENT_F64, ELEMENT_F64, false},   {ELEMENT_E4M3, ELEMENT_E4M3, false},
        {ELEMENT_E4M3, ELEMENT_E5M2, false}, {ELEMENT_E5M2, ELEMENT_E4M3, false},
        {ELEMENT_E5M2, ELEMENT_E5M2, false}, {ELEMENT_INT8, ELEMENT_INT8, false},
    };
    struct recipe recipe = recipe_plain(kinds[kind].a, 1, 1, 1);
    recipe.b_type = kinds[kind].b;
    recipe.tf32 = kinds[kind].tf32;
    return recipe;
}

/* Small and large alike, and often at or beside the edge of a tile. */
static int64_t random_dimension(struct random *random, int64_t largest)
{
    if (random_one_in(random, 40))
        return 0;
    const int64_t size = random_between(random, 1, MAX(largest >> random_between(random, 0, 4), 1));
    if (!random_one_in(random, 3))
        return size;
    const int64_t tile = 8 << random_between(random, 0, 4);
    const int64_t near_edge = roundup(size, tile) + random_between(random, -2, 2) / 2;
    return MIN(near_edge, largest);
}

static enum element random_output(struct random *random, enum element input)
{
    static const enum element reals[] = {ELEMENT_F32, ELEMENT_BF16, ELEMENT_F16};
    if (random_one_in(random, 2) || element_size(input) > 2)
        return element_default_output(input);
    return element_size(input) == 1 ? random_pick(random, reals) : ELEMENT_F32;
}

static enum vector random_vector(struct random *random, enum vector least, enum vector most)
{
    return random_one_in(random, 3) ? (enum vector)random_between(random, least, most)
                                    : VECTOR_NONE;
}

void recipe_shuffle_epilogue(struct recipe *recipe, struct random *random)
{
    static const double alphas[] = {1, 1, 1, 1, 1, -1, 0.5, 0.3, -1.7, 0};
    static const double betas[] = {0, 0, 0, 0, 0, 1, 1, -0.7};
    const enum vector most = recipe->ragged ? VECTOR_BY_GROUP : VECTOR_FULL;
    recipe->d_type = random_output(random, recipe->a_type);
    recipe->alpha = random_pick(random, alphas);
    recipe->beta = random_pick(random, betas);
    recipe->c_is_d = random_one_in(random, 2);
    recipe->f32_bias = random_one_in(random, 2);
    recipe->bias = random_vector(random, VECTOR_FULL, most);
    recipe->scale_a = random_vector(random, VECTOR_ONE, VECTOR_FULL);
    recipe->scale_b = random_vector(random, VECTOR_ONE, most);
    recipe->activation = random_one_in(random, 3) ? random_between(random, 1, ACTIVATION_COUNT - 1)
                                                  : ACTIVATION_NONE;
    if (recipe->d_type == ELEMENT_INT32) {
        recipe->alpha = 1;
        recipe->beta = recipe->beta != 0;
        recipe->f32_bias = false;
        recipe->scale_a = recipe->scale_b = VECTOR_NONE;
        recipe->activation = ACTIVATION_NONE;
    } else if (recipe->a_type == ELEMENT_INT8 && !recipe->scale_a && !recipe->scale_b) {
        recipe->scale_a = VECTOR_ONE;
    }
}

/* Half are layouts that a device reads in place. */
void recipe_shuffle_layouts(struct recipe *recipe, struct random *random)
{
    for (int operand = 0; operand < OPERAND_COUNT; operand++) {
        const int most = random_one_in(random, 2) ? LAYOUT_PADDED_COLUMNS : LAYOUT_OUTPUT_COUNT - 1;
        const enum layout layout = random_between(random, 0, most);
        if (recipe->layouts[operand] < LAYOUT_OUTPUT_COUNT)
            recipe->layouts[operand] = layout;
    }
}

void recipe_shuffle_places(struct recipe *recipe, struct random *random)
{
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        recipe->places[operand] = random_between(random, 0, PLACE_COUNT - 1);
}

void recipe_set_places(struct recipe *recipe, enum place place)
{
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        recipe->places[operand] = place;
}

struct recipe recipe_random(struct random *random, int kind, int64_t largest)
{
    static const enum ragged kinds[] = {RAGGED_NONE, RAGGED_NONE, RAGGED_M, RAGGED_K};
    struct recipe recipe = recipe_of_kind(kind);
    recipe.m = random_dimension(random, largest);
    recipe.n = random_dimension(random, largest);
    recipe.k = random_dimension(random, largest);
    recipe.ragged = random_pick(random, kinds);
    if (recipe.ragged) {
        recipe.groups = random_between(random, 1, random_one_in(random, 8) ? 20 : 5);
        recipe.int64_sizes = random_one_in(random, 2);
        recipe.b_list = recipe.ragged == RAGGED_M && random_one_in(random, 3);
    }
    if (!random_one_in(random, 4))
        recipe_shuffle_epilogue(&recipe, random);
    for (int operand = 0; operand < OPERAND_SIZES; operand++)
        if (random_one_in(random, 12))
            recipe.layouts[operand] = random_between(random, LAYOUT_OUTPUT_COUNT, LAYOUT_COUNT - 1);
    recipe_shuffle_layouts(&recipe, random);
    recipe_shuffle_places(&recipe, random);
    recipe.whole_numbers = random_one_in(random, 2);
    recipe.seed = random_next(random);
    return recipe;
}

const char *recipe_describe(const struct recipe *recipe)
{
    static const char *const ragged[] = {"dense", "ragged M", "ragged K"};
    static _Thread_local char text[400];
    char layouts[OPERAND_COUNT + 1] = "", places[OPERAND_COUNT + 1] = "";
    for (int operand = 0; operand < OPERAND_COUNT; operand++) {
        layouts[operand] = "0123456789a"[recipe->layouts[operand]];
        places[operand] = "mrts"[recipe->places[operand]];
    }
    snprintf(text, sizeof text,
             "%s*%s%s to %s, m %" PRId64 " n %" PRId64 " k %" PRId64 ", %s, groups %" PRId64
             "%s, alpha %g, beta %g%s, bias %d, scales %d %d, activation %d, layouts %s, places %s",
             element_name(recipe->a_type), element_name(recipe->b_type),
             recipe->tf32 ? " as tf32" : "", element_name(recipe->d_type), recipe->m, recipe->n,
             recipe->k, ragged[recipe->ragged], recipe->groups, recipe->b_list ? " listed" : "",
             recipe->alpha, recipe->beta, recipe->c_is_d ? " in place" : "", recipe->bias,
             recipe->scale_a, recipe->scale_b, recipe->activation, layouts, places);
    return text;
}
