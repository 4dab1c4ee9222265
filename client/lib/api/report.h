/* How a public function tells of a failure. */
#ifndef CLIENT_LIB_API_REPORT_H
#define CLIENT_LIB_API_REPORT_H

#include "client/include/gemmd.h"
#include "client/lib/memory/sizes.h"

/* Makes a failure this thread's last. `error` is read only then. */
gemmd_status report(enum status status, const struct error *error);

gemmd_status report_null(const char *function, const char *argument);

/* Returns from a public function whose argument is NULL. */
#define API_REQUIRE(argument)                                                                      \
    do {                                                                                           \
        if (!(argument))                                                                           \
            return report_null(__func__, #argument);                                               \
    } while (0)

#endif
