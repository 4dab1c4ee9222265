/* One batch, while it is put together from tasks' steps and while it runs. */
#ifndef DAEMON_CORE_LAUNCH_H
#define DAEMON_CORE_LAUNCH_H

#include "daemon/core/steps.h"

enum {
    LAUNCH_MAX_STEPS = 512,
    ARENA_BYTES = 4 << 20, /* A compute launch's scratch, for its light tasks and its stacks. */
    LIGHT_BYTES = 1 << 20, /* The most that one task takes of it. */
};

struct launch_entry {
    struct task *task;
    int64_t rows_done;
    uint64_t cost_ns;
    struct launch_entry *next_in_stack;
    bool is_follower; /* In the stack of an earlier entry. */
};

struct launch_stack {
    const void *weight; /* B's address, for a quick search. */
    struct launch_entry *first, *last;
    int64_t rows;
    uint64_t cost_ns; /* Of the product alone. */
};

struct launch {
    struct batch batch;
    char *arena;
    uint64_t arena_bytes; /* Promised so far. */
    uint64_t cost_ns;
    uint64_t start_ns; /* When it became the first in its lane. */
    size_t entry_count, stack_count, stacked_count;
    struct launch_entry entries[LAUNCH_MAX_STEPS];
    struct launch_stack stacks[LAUNCH_MAX_STEPS];

    /* What `batch` points to. */
    struct problem problems[LAUNCH_MAX_STEPS];
    struct copy copies_in[LAUNCH_MAX_STEPS * OPERAND_COUNT], copies_out[LAUNCH_MAX_STEPS];
};

/* A step that could be added, with what it would cost there. */
struct offer {
    struct task *task;
    enum lane lane;
    struct step step;
    struct launch_stack *stack; /* That it would join, or NULL. */
    uint64_t product_ns;        /* What the stack's product would then cost. */
};

void launch_begin(struct launch *launch);

/* Describes the task's next step. False when the launch has no room for it. */
bool launch_offer(struct launch *launch, struct task *task, enum lane lane, struct offer *offer);

/* Takes the step last offered. */
void launch_accept(struct launch *launch, const struct offer *offer);

/* Completes launch->batch. */
void launch_seal(struct launch *launch, enum lane lane);

#endif
