/* The steps that make up one launch: each in the first stage that its order allows, and in a stack
 * where it can join one. */
#ifndef DAEMON_CORE_RUN_MANIFEST_H
#define DAEMON_CORE_RUN_MANIFEST_H

#include "daemon/core/run/run.h"

enum {
    MANIFEST_STEPS = 512,
    MANIFEST_STAGES = 64,
    ARENA_BYTES = 4 << 20,      /* A compute launch's scratch, for its light runs and its stacks. */
    LIGHT_BYTES = 1 << 20,      /* The most that one run takes of it... */
    LIGHT_MOVES = OPERAND_COUNT /* ...and the most copies that it adds. */
};

struct entry {
    struct run *run;
    size_t stage;
    struct entry *next_in_stage; /* Of a stack, only the first is in its stage's list. */
    struct entry *next_in_stack;
    struct stack *stack; /* Or NULL. */
    uint64_t stack_ns;   /* What the stack's product costs with this entry in it. */
    struct step step;
};

struct stack {
    const void *weight; /* B's address, for a quick search. */
    struct entry *first, *last;
    int64_t rows;
};

struct manifest {
    enum lane lane;
    char *arena;
    uint64_t arena_bytes; /* Promised so far. */
    uint64_t first_stage; /* Its number in the lane. */
    uint64_t needs;       /* The stages before this number must have ended before its own. */
    uint64_t cost_ns;
    size_t entry_count, stage_count, stack_count;
    size_t stacked_count; /* Entries in stacks of two or more. */
    struct {
        struct entry *first, *last;
    } lists[MANIFEST_STAGES];
    struct stack stacks[MANIFEST_STEPS];
    struct entry entries[MANIFEST_STEPS];

    /* What the device is given; see seal.h. */
    struct launch launch;
    struct stage stages[MANIFEST_STAGES];
    struct problem problems[MANIFEST_STEPS];
    struct pass passes[MANIFEST_STEPS];
    struct copy copies_in[MANIFEST_STEPS * LIGHT_MOVES], copies_out[MANIFEST_STEPS * LIGHT_MOVES];
};

static inline bool plan_may_stack(const struct plan *plan)
{
    return plan->stack_bytes > 0 && plan->stack_bytes <= LIGHT_BYTES;
}

void manifest_begin(struct manifest *manifest, uint64_t first_stage);

/* The entry that the run's next step would be, with what it would cost there, which is never 0.
 * NULL when there is no room for it. */
struct entry *manifest_offer(struct manifest *manifest, struct run *run);

/* Adds the entry last offered. */
void manifest_accept(struct manifest *manifest, struct entry *entry);

#endif
