#include "client/lib/link/target.h"

#include <errno.h>
#include <string.h>

enum status target_explain_ipc(const struct target *target, int number, struct error *error)
{
    if (number == EACCES || number == EPERM)
        return failure(error, STATUS_DENIED,
                       "this user may not connect to %s: is it in the socket's group?",
                       target->endpoint);
    if (number == EMFILE || number == ENFILE)
        return failure(error, STATUS_NO_MEMORY, "cannot connect to %s: %s", target->endpoint,
                       strerror(number));
    return failure(error, STATUS_DISCONNECTED,
                   "no daemon at %s (%s): start gemmd, or set GEMMD_ENDPOINT", target->endpoint,
                   strerror(number));
}

enum status target_explain_silence(const struct target *target, struct error *error)
{
    return failure(error, STATUS_DISCONNECTED, "the daemon at %s did not answer within %g s",
                   target->endpoint, (double)target->timeout_ns / 1e9);
}
