/* Stacking: short problems on one resident B run as one taller problem, which reads B once. */
#ifndef DAEMON_CORE_STACK_H
#define DAEMON_CORE_STACK_H

#include "daemon/core/task.h"

enum {
    STACK_MAX_ROWS = 256
};

/* For task->stack_bytes. */
uint64_t stack_bytes_for(const struct task *task);

/* Whether two tasks that can be stacked differ in their rows only. */
bool stack_matches(const struct task *a, const struct task *b);

/* The problem of `rows` rows that is like the task's, laid out at *arena, which it moves on. */
void stack_lay_out(const struct task *first, int64_t rows, char **arena, struct problem *stack);

/* Adds the copies that put the task at `row` of the stack, and take its result out. */
void stack_add_copies(const struct task *task, const struct problem *stack, int64_t row,
                      struct batch *batch);

#endif
