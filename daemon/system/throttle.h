/* Bounds the lines of one kind that clients can make the daemon log. */
#ifndef DAEMON_SYSTEM_THROTTLE_H
#define DAEMON_SYSTEM_THROTTLE_H

#include <stdbool.h>
#include <stdint.h>

/* Starts zeroed. */
struct throttle {
    uint64_t rested_ns; /* When it will allow a whole burst again. */
    uint64_t left_out;
    bool is_flooded;
};

/* Whether to log the next line: `burst` of them may come at once, and then one a second. It logs
 * when it starts to leave lines out, and with each later line how many it has. */
bool throttle_pass(struct throttle *throttle, unsigned burst, uint64_t now_ns);

#endif
