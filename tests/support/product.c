#include "tests/support/product.h"

#include <sys/param.h>

#include "tests/support/reference.h"

/* Up to this many multiplications, no row of A or column of B repeats. */
#define LARGEST_PLAIN_PRODUCT 2e7

static struct matrix shape_of(enum element type, int64_t groups, int64_t rows, int64_t cols)
{
    return (struct matrix){.type = type, .groups = groups, .rows = rows, .cols = cols};
}

static struct matrix row_shape(const struct recipe *recipe, enum element type, enum vector vector)
{
    return shape_of(vector ? type : ELEMENT_NONE, vector == VECTOR_BY_GROUP ? recipe->groups : 1, 1,
                    vector == VECTOR_ONE ? 1 : recipe->n);
}

/* The type is ELEMENT_NONE for an operand that is absent. */
static struct matrix operand_shape(const struct recipe *recipe, enum operand operand)
{
    const int64_t m = recipe->m, n = recipe->n, k = recipe->k;
    const int64_t outputs = recipe->ragged == RAGGED_K ? recipe->groups : 1;
    const enum element sizes_type = recipe->int64_sizes ? ELEMENT_INT64 : ELEMENT_INT32;
    switch (operand) {
    case OPERAND_A:
        return shape_of(recipe->a_type, 1, m, k);
    case OPERAND_B:
        return shape_of(recipe->b_type, recipe->ragged == RAGGED_M ? recipe->groups : 1, k, n);
    case OPERAND_C:
        return shape_of(recipe->beta != 0 ? recipe->d_type : ELEMENT_NONE, outputs, m, n);
    case OPERAND_BIAS:
        return row_shape(recipe, recipe->f32_bias ? ELEMENT_F32 : recipe->d_type, recipe->bias);
    case OPERAND_SCALE_A:
        return shape_of(recipe->scale_a ? ELEMENT_F32 : ELEMENT_NONE, 1,
                        recipe->scale_a == VECTOR_ONE ? 1 : m, 1);
    case OPERAND_SCALE_B:
        return row_shape(recipe, ELEMENT_F32, recipe->scale_b);
    case OPERAND_SIZES:
        return shape_of(recipe->ragged ? sizes_type : ELEMENT_NONE, 1, 1, recipe->groups);
    default:
        return shape_of(recipe->d_type, outputs, m, n);
    }
}

static void fill_sizes(const struct matrix *sizes, const struct recipe *recipe,
                       struct random *random)
{
    int64_t left = recipe->ragged == RAGGED_M ? recipe->m : recipe->k;
    for (int64_t group = 0; group < recipe->groups; group++) {
        const int64_t drawn = random_between(random, 0, 1 + 3 * left / (recipe->groups - group));
        const int64_t size = random_one_in(random, 6) ? 0 : MIN(drawn, left);
        sample_set(sizes, 0, 0, group, (double)(recipe->sizes ? recipe->sizes[group] : size));
        left -= size;
    }
}

void product_init(struct product *product, const struct recipe *recipe)
{
    *product = (struct product){.recipe = *recipe};
    const double size = (double)recipe->m * (double)recipe->n * (double)recipe->k;
    for (enum operand operand = 0; operand < OPERAND_COUNT; operand++) {
        struct sample *sample = &product->operands[operand];
        const struct matrix shape = operand_shape(recipe, operand);
        if (shape.type == ELEMENT_NONE)
            continue;
        struct random random = {recipe->seed * 64 + operand};
        sample_init(sample, &shape, recipe->layouts[operand]);
        if (operand == OPERAND_SIZES)
            fill_sizes(&sample->matrix, recipe, &random);
        else if (operand <= OPERAND_C && size > LARGEST_PLAIN_PRODUCT)
            sample_fill_periodic(sample, &random, recipe->whole_numbers, operand == OPERAND_B);
        else if (operand != OPERAND_D)
            sample_fill(sample, &random, recipe->whole_numbers);
    }
    product->recipe.c_is_d = recipe->c_is_d && recipe->beta != 0;
    product_reset(product);
}

void product_fini(struct product *product)
{
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        sample_fini(&product->operands[operand]);
}

void product_reset(struct product *product)
{
    sample_spoil(&product->operands[OPERAND_D]);
    if (product->recipe.c_is_d)
        matrix_copy(&product->operands[OPERAND_D].matrix, &product->operands[OPERAND_C].matrix);
}

/* Stretches each axis of length 1. */
static void broadcast(struct matrix *vector, int64_t groups, int64_t rows, int64_t cols)
{
    vector->group_stride *= vector->groups != 1;
    vector->row_stride *= vector->rows != 1;
    vector->col_stride *= vector->cols != 1;
    vector->groups = groups;
    vector->rows = rows;
    vector->cols = cols;
}

struct problem product_problem(const struct product *product)
{
    const struct recipe *recipe = &product->recipe;
    struct problem problem = {.alpha = recipe->alpha,
                              .beta = recipe->beta,
                              .activation = recipe->activation,
                              .ragged = recipe->ragged,
                              .tf32 = recipe->tf32};
    for (int operand = 0; operand < OPERAND_COUNT; operand++)
        problem.operands[operand] = product->operands[operand].matrix;
    const int64_t groups = recipe->ragged ? recipe->groups : 1;
    broadcast(&problem.bias, groups, 1, recipe->n);
    broadcast(&problem.scale_a, 1, recipe->m, 1);
    broadcast(&problem.scale_b, groups, 1, recipe->n);
    if (recipe->c_is_d)
        problem.c = problem.d;
    if (recipe->alpha == 0 || recipe->k == 0)
        problem.a.data = problem.b.data = problem.scale_a.data = problem.scale_b.data = NULL;
    return problem;
}

bool product_is_right(const struct product *product, struct error *error)
{
    struct problem problem = product_problem(product);
    problem.c = product->operands[OPERAND_C].matrix;
    if (!sample_is_guarded(&product->operands[OPERAND_D]))
        error_format(error, STATUS_INVALID, "bytes outside D were written");
    else if (reference_check(&problem, error))
        return true;
    error_format(error, STATUS_INVALID, "%s: %s", error->message,
                 recipe_describe(&product->recipe));
    return false;
}
