/* The BLAS that the program would have called without this library. */
#ifndef CLIENT_BLAS_NEXT_H
#define CLIENT_BLAS_NEXT_H

#include <stdatomic.h>

struct next {
    const char *name;
    void *_Atomic function; /* NULL until it is first needed. */
};

/* Any thread may call it. A BLAS routine has no way to fail, so this aborts, with a message, if no
 * library has the function. */
void *next_function(struct next *next);

#endif
