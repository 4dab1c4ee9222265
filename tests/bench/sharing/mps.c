#include "tests/bench/sharing/mps.h"

#include <signal.h>

enum {
    TIMEOUT_MS = 20000
};

bool mps_start(struct mps *mps)
{
    const struct path script = path_beside("gemmd-bench-mps");
    mps->keeper = child_start((const char *[]){script.text, NULL});
    return child_hear(&mps->keeper, mps->setting, sizeof mps->setting, TIMEOUT_MS);
}

void mps_stop(struct mps *mps)
{
    if (mps->keeper.pid == 0)
        return;
    char line[8];
    child_say(&mps->keeper, "\n");
    child_hear(&mps->keeper, line, sizeof line, TIMEOUT_MS); /* Until it has ended. */
    child_stop(&mps->keeper, SIGKILL);
}
