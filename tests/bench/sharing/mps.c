#include "tests/bench/sharing/mps.h"

#include <signal.h>

enum {
    TIMEOUT_MS = 20000
};

/* The control daemon detaches itself. The subshell is not killed with us, so it sees its input end
 * and sends "quit" however we go. */
static const char keeper[] =
    "(trap '' INT TERM HUP PIPE\n"
    " folder=$(mktemp -d) || exit\n"
    " export CUDA_MPS_PIPE_DIRECTORY=\"$folder\" CUDA_MPS_LOG_DIRECTORY=\"$folder\"\n"
    " if (trap - INT TERM HUP; nvidia-cuda-mps-control -d) </dev/null >/dev/null 2>&1; then\n"
    "   echo \"CUDA_MPS_PIPE_DIRECTORY=$folder\"\n"
    "   read -r _\n"
    "   echo quit | nvidia-cuda-mps-control >/dev/null\n"
    " fi\n"
    " rm -rf \"$folder\"); :";

bool mps_start(struct mps *mps)
{
    mps->keeper = child_start((const char *[]){"sh", "-c", keeper, NULL});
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
