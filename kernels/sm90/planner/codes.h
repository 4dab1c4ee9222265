/* Which quantised weights the sm90 kernel reads, and how. It reads them as they are stored. */
#ifndef KERNELS_SM90_PLANNER_CODES_H
#define KERNELS_SM90_PLANNER_CODES_H

#include "kernels/common/annex.h"
#include "kernels/sm90/kernel/table.h"

/* From the weight's terms and B's strides alone. */
bool sm90_reads_codes(const struct problem *problem);

/* For a weight that it reads, with activations of `type`. */
struct sm90_codes sm90_describe_codes(const struct annex_coding *coding, enum element type);

#endif
