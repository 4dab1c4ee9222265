#include "client/blas/program/caller.h"

#include <errno.h>
#include <pthread.h>

void caller_save(struct caller *caller)
{
    caller->error_number = errno;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller->cancel_state);
    caller->traps = fegetexcept();
    feholdexcept(&caller->arithmetic);
}

void caller_restore(const struct caller *caller)
{
    fesetenv(&caller->arithmetic);
    pthread_setcancelstate(caller->cancel_state, NULL);
    errno = caller->error_number;
}

/* Not fegetround, which does not see a mode that was set in the SSE unit alone. */
bool caller_rounds_as_usual(const struct caller *caller)
{
    volatile double one = 1, little = 0x1p-60;
    return one + little == one && one - little == one && !(caller->traps & FE_INEXACT);
}
