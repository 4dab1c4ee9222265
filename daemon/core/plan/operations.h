/* Adding products and passes to a plan. */
#ifndef DAEMON_CORE_PLAN_OPERATIONS_H
#define DAEMON_CORE_PLAN_OPERATIONS_H

#include "daemon/core/plan/source.h"

/* Asks the device how the product is to be cut, which follows from its shape and types alone. */
void product_choose_slice(struct product *product, const struct device *device);

void product_set_operand(struct product *product, enum operand operand,
                         const struct placed *placed);

/* Gives a product that has its B and its bias a gate. False, with nothing changed, if the gate does
 * not lie as they do or the device cannot do it in one product. */
bool product_try_gate(struct product *product, const struct device *device, const struct placed *b,
                      const struct placed *bias);

/* Makes the host read a ragged product's sizes here. A plan does that once at most. */
void operations_add_read_of_sizes(struct plan *plan, const struct product *product);

/* For a product that is not empty, with its slice chosen and its operands set. */
void operations_add_product(struct plan *plan, struct product *product);

/* For a scan that has all but its product's slice. */
void operations_add_scan(struct plan *plan, struct scan *scan);

#define PASS_OPERANDS(...) ((const struct placed *const[PASS_OPERAND_COUNT]){__VA_ARGS__})

/* `pass` has all but its operands, of which those that are NULL are absent. */
void operations_add_pass(struct plan *plan, const struct pass *pass,
                         const struct placed *const operands[PASS_OPERAND_COUNT]);

#endif
