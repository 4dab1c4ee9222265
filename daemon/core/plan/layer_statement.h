/* Reads an outline's forms as an MLP or an expert layer, and checks it. */
#ifndef DAEMON_CORE_PLAN_LAYER_STATEMENT_H
#define DAEMON_CORE_PLAN_LAYER_STATEMENT_H

#include "daemon/core/plan/source.h"

struct layer {
    /* A bias has become a row for each expert. An MLP's weights are those of one expert. */
    struct source sources[OPERAND_TOTAL];
    bool has_experts;
    int64_t experts, slots; /* Both are 1 in an MLP. */
    int64_t hidden_cols;
};

static inline struct matrix *layer_matrix(struct layer *layer, enum operand operand)
{
    return &layer->sources[operand].matrix;
}

static inline bool layer_has(const struct layer *layer, enum operand operand)
{
    return layer->sources[operand].forms != NULL;
}

enum status layer_read(struct layer *layer, struct plan *plan, struct error *error);

#endif
