/* The operands of a recipe, in host memory, and the check of its result. */
#ifndef TESTS_SUPPORT_PRODUCT_H
#define TESTS_SUPPORT_PRODUCT_H

#include "tests/support/recipe.h"

/* A test may change the values of the inputs. Where C is D, operands[OPERAND_C] keeps what D held
 * at the start. The weights of a ragged-M product are one stack here, listed or not. */
struct product {
    struct recipe recipe;
    struct sample operands[OPERAND_COUNT];
};

void product_init(struct product *product, const struct recipe *recipe);
void product_fini(struct product *product);

/* Puts D back as it was at the start: NaN, or C. */
void product_reset(struct product *product);

/* The product as a device would be given it, but for the layout rule and `fault`. */
struct problem product_problem(const struct product *product);

/* Whether D is right and nothing round it was written. `error` says what is not. */
bool product_is_right(const struct product *product, struct error *error);

#endif
