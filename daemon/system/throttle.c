#include "daemon/system/throttle.h"

#include <inttypes.h>

#include "daemon/system/log.h"

#define INTERVAL_NS UINT64_C(1000000000)

bool throttle_pass(struct throttle *throttle, unsigned burst, uint64_t now_ns)
{
    if (throttle->rested_ns <= now_ns) {
        throttle->rested_ns = now_ns;
        throttle->is_flooded = false;
    }
    if (throttle->rested_ns - now_ns > (burst - 1) * INTERVAL_NS) {
        if (!throttle->is_flooded)
            log_warning("such lines come too fast, so only one a second is logged");
        throttle->is_flooded = true;
        throttle->left_out++;
        return false;
    }
    if (throttle->left_out)
        log_warning("left out %" PRIu64 " lines like the next", throttle->left_out);
    throttle->left_out = 0;
    throttle->rested_ns += INTERVAL_NS;
    return true;
}
