/* What only some daemons serve. A request names the one that it needs, and is judged when its turn
 * comes, since there may be no session when it is made. */
#ifndef CLIENT_LIB_SESSION_FEATURE_H
#define CLIENT_LIB_SESSION_FEATURE_H

#include "proto/base/error.h"
#include "proto/wire/gemmd.pb-c.h"

enum feature {
    NEEDS_NOTHING,
    NEEDS_SET_PAGES,
    NEEDS_OPERATORS,
    NEEDS_QUANTIZED,
    NEEDS_APPEND,
    NEEDS_LAYERS,
    NEEDS_TOPK,
    NEEDS_BATCHES,
    NEEDS_COUNT
};

/* A bit for each that the daemon has. */
unsigned features_read(const Gemmd__Wire__Welcome *welcome);

enum status features_check(unsigned features, enum feature needed, const char *release,
                           struct error *error);

#endif
