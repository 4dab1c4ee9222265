/* The state of the calling thread that this library's own work would disturb. */
#ifndef CLIENT_BLAS_PROGRAM_CALLER_H
#define CLIENT_BLAS_PROGRAM_CALLER_H

#include <fenv.h>
#include <stdbool.h>

struct caller {
    int error_number;
    int cancel_state;
    int traps;
    fenv_t arithmetic;
};

/* Between the two, no arithmetic traps, and the thread cannot be cancelled. */
void caller_save(struct caller *caller);
void caller_restore(const struct caller *caller);

/* Between the two: whether it rounds as the daemon does, to nearest and with no trap. */
bool caller_rounds_as_usual(const struct caller *caller);

#endif
