/* An operand as a request gives it, and how it is brought to where the device can use it. One in
 * host memory, or in a layout that the device cannot read, is copied to or from scratch. */
#ifndef DAEMON_CORE_PLAN_SOURCE_H
#define DAEMON_CORE_PLAN_SOURCE_H

#include "daemon/core/plan/draft.h"

struct source {
    const struct form *forms; /* NULL when it is not given. */
    uint32_t listed_count;    /* Where it is a list of matrices, which stands for a stack. */
    uint32_t slot;            /* Its first. */
    struct coded *coded;      /* See weight.h. */

    /* It has passed matrix_check. A drafter may change it to another view of the same memory. */
    struct matrix matrix;
};

/* Something that an operation uses. */
struct placed {
    struct matrix matrix;
    struct site site;
    bool is_list;                /* Its groups lie in the slots from site.slot on. */
    struct move *move;           /* The one copy that brings it or takes it away, or NULL. */
    const struct coding *coding; /* Of a quantised weight, or NULL. */
};

/* Takes the next form of a source that started zeroed. */
enum status source_read_form(struct source *source, const struct form *form, struct error *error);

/* Fills those that the outline gives, in a zeroed array. */
enum status sources_read(const struct outline *outline, struct source sources[OPERAND_TOTAL],
                         struct error *error);

/* Refuses an output that overlaps itself. */
enum status source_check_output(const struct matrix *matrix, enum operand operand,
                                struct error *error);

void source_add_slots(struct plan *plan, struct source *source);

/* Under the rule; or with NULL, in any strides. */
struct placed source_place(struct plan *plan, const struct source *source,
                           const struct layout_rule *rule);

/* A matrix in scratch, in rows, at a multiple of `align_bytes` each. It is absent if it is empty.
 */
struct placed placed_in_scratch(struct plan *plan, enum element type, int64_t rows, int64_t cols,
                                int64_t align_bytes);

/* The rows that one of the plan's rounds has of it. */
struct placed placed_in_rounds(const struct plan *plan, struct placed whole);

#endif
